"""Stored work whose fingerprints leave a doubt: it is tested where it can be, and always marked."""

from affectbench.core.notices import Notice
from affectbench.runner.sharing import REUSED
from affectbench.runner.worker import Worker
from affectbench.store.record import RunRecord


def checked_reuse(worker: Worker, stored: RunRecord, wanted: RunRecord) -> list[Notice]:
    """Refuses if the model now answers differently. The notices stay for the folder's life."""
    before, now = stored.fingerprints, wanted.fingerprints
    earlier = [notice for notice in stored.notices if notice.code == REUSED]
    if "code" not in before:
        reason = "This run was begun by an earlier version, which recorded less of the model"
        changed = "modules" in now or "settings" in now
        if "settings" in now and worker.plan.trains:
            reason += ", and in a study gave one training to variants of a constructor's argument"
    elif before["code"] != now["code"]:
        reason, changed = "The code of the model's package or script has changed", True
    elif before.get("named_files") != now.get("named_files"):
        reason, changed = "A file that a setting names has changed", True
    else:
        worker.verify_reuse()
        return earlier
    tested = worker.verify_reuse(in_doubt=True)
    found = (
        "Some stored samples were predicted again, and agree"
        if tested
        else "No stored sample was predicted again"
    )
    if worker.plan.trains:
        found += "; stored trainings were kept, and may differ from new ones"
    unproven = changed and (worker.plan.trains or not tested)
    message = f"{reason}. {found}. For a fresh run, choose another --out."
    return [*earlier, Notice(REUSED, message, "warning" if unproven else "note")]
