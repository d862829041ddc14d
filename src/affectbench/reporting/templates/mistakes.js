// Filters each list of mistakes. Its form holds all the state, so what is shown can't differ from it.
for (const form of document.querySelectorAll(".mistakes")) {
  const { classes, gold, models, slices } = JSON.parse(form.dataset.answers);
  const { model, versus, truth, answer, least, order, clear, more, count, active } = form.elements;
  const gallery = form.querySelector(".gallery"), figures = [...gallery.children];
  const lists = [...form.querySelectorAll("[name=slice]")], STEP = 24;
  const fits = (list, code) => list.value === "" || +list.value === code;
  const number = (n) => n.toLocaleString("en");
  let limit = STEP;

  function drawMatrix(rows, { said }) {
    const counts = classes.map(() => classes.map(() => 0));
    for (const row of rows) counts[gold[row]][said[row]]++;
    const most = Math.max(1, ...counts.flat()), chosen = truth.value + answer.value !== "";
    for (const cell of form.querySelectorAll("td button")) {
      const n = counts[cell.dataset.truth][cell.dataset.answer];
      const right = cell.dataset.truth === cell.dataset.answer && !versus.value;
      Object.assign(cell, { textContent: right ? "" : number(n), disabled: !n });
      cell.style.setProperty("--share", 0.5 * n / most);
      cell.ariaPressed = chosen && fits(truth, +cell.dataset.truth) && fits(answer, +cell.dataset.answer);
    }
  }

  function show() {
    if (versus.value === model.value) versus.value = "";
    for (const option of versus) option.disabled = option.hidden = option.value === model.value;
    const own = models[model.value], other = models[versus.value]?.said ?? gold;
    least.disabled = order.disabled = own.confidence.every((value) => value === null);
    const sure = (row) => own.confidence[row] ?? 0, floor = least.disabled ? 0 : +least.value;
    const counted = [...gold.keys()].filter((row) => own.said[row] !== other[row] && sure(row) >= floor
      && lists.every((list, index) => fits(list, slices[index].codes[row])));
    drawMatrix(counted, own);
    const rows = counted.filter((row) => fits(truth, gold[row]) && fits(answer, own.said[row]));
    const pictured = rows.filter((row) => figures[row]).sort((a, b) => order.value * (sure(a) - sure(b)));
    const shown = pictured.slice(0, limit).map((row) => Object.assign(figures[row], { hidden: false }));
    gallery.replaceChildren(...shown);
    const set = [versus, truth, answer, ...lists].filter((list) => list.value !== "")
      .map((list) => `${list.previousSibling.data.trim()}: ${list.selectedOptions[0].text}`);
    if (floor) set.push(`Confidence: at least ${floor}%`);
    active.value = set.join("; ");
    clear.hidden = !set.length;
    const absent = rows.length - pictured.length, what = versus.value ? "disagreement" : "mistake";
    count.value = `${own.name}: ${number(rows.length)} ${what}${rows.length === 1 ? "" : "s"}, ${number(shown.length)} shown.`
      + (absent ? ` This file has no picture for ${number(absent)} of them.` : "");
    more.hidden = pictured.length <= limit;
  }

  function restart() {
    limit = STEP;
    show();
  }

  form.onclick = ({ target }) => {
    if (!target.matches("td button")) return;
    const again = truth.value === target.dataset.truth && answer.value === target.dataset.answer;
    [truth.value, answer.value] = again ? ["", ""] : [target.dataset.truth, target.dataset.answer];
    restart();
  };
  clear.onclick = () => {
    for (const control of [versus, truth, answer, least, ...lists]) control.value = "";
    restart();
    truth.focus({ preventScroll: true });
  };
  more.onclick = () => show(limit += 8 * STEP);
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = restart;
  // After Back, a browser fills the form in again, without an input event.
  addEventListener("pageshow", () => setTimeout(show));
  form.querySelector(".filters").hidden = false;
  show();
}
