"""docs/readers.md says what the registry says, and what it calls real is read here."""

import re
from itertools import product

import pytest
from doc_pages import PAGES

from affectbench.core import registry
from affectbench.core.options import DataOptions

# For each reader and layout: a fixture of real data, the place in it, and its number of samples.
REAL = {
    ("fer2013", "Kaggle class folders"): ("fer2013", "", 35_887),
    ("ferplus", "fer2013new.csv"): ("real_data", "ferplus", 35_887),
    ("ewalk", "HDF5"): ("real_data", "gait/e-gait", 342),
    ("custom", "manifest"): ("london", "", 204),
    ("custom", "class folders"): ("fer2013", "test", 7_178),
    ("source", "class folders"): ("fer2013", "test", 7_178),
    ("target", "class folders"): ("fer2013", "test", 7_178),
    ("custom-micro", "sheet"): ("real_data", "crema-d", 6),
    ("crema-d", "videos"): ("real_data", "crema-d", 6),
}
# These were checked against files that can't be shared. The page says where those can be read.
CHECKED_ELSEWHERE = {
    *((name, "GiMeFive flat folders") for name in ("fer2013", "fer-gimefive")),
    *product(("raf-db", "raf-db-original"), ("official release, aligned", "GiMeFive flat folders")),
    *product(("raf-db", "raf-db-original"), ("Kaggle class folders",)),
    ("dfme", "challenge release"),
    ("caer-s", "class folders"),
    *product(("disfa", "disfa-intensity"), ("official labels alone",)),
    ("emotic", "CSV files"),
    *product(("affectnet", "affectnet-va"), ("NPY edition with its labels in a table",)),
    *product(("dfew", "ferv39k"), ("S2D's copy",)),
    ("mafw", "official"),
    ("crema-d", "list of clips"),
    ("casme2", "CASME II"),
    *product(("casme2", "samm", "smic", "custom-micro"), ("flow pictures",)),
    ("samm", "SAMM"),
    *product(("casme-squared", "samm-lv"), ("MEGC 2020 list",)),
    ("custom-spotting", "table of intervals"),
    ("smic", "SMIC-E, first events only"),
    ("ckplus", "class folders"),
    ("jaffe", "official release"),
    ("sfew", "class folders"),
    ("expw", "official release"),
}


def flags():
    readers = {name: registry.load("datasets", name) for name in registry.names("datasets")}
    return {(n, one.name): one.met_real_data for n, r in readers.items() for one in r.layouts}


def test_the_page_agrees_with_the_registry():
    real, generated = PAGES["readers.md"].read_text().split("## With generated files only")
    stated = re.findall(r"`(.+?)`", " ".join(re.findall(r"(?m)^- (.+?):", real)))
    tested = {name for (name, _), met in flags().items() if met}
    assert sorted(stated) == sorted(tested)
    assert set(re.findall(r"`(.+?)`", generated)) == set(registry.names("datasets")) - tested


def test_each_claim_of_real_data_has_its_evidence():
    assert {layout for layout, met in flags().items() if met} == REAL.keys() | CHECKED_ELSEWHERE


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(("reader", "layout"), REAL)
def test_the_real_data_is_read_by_that_layout(reader, layout, request):
    options = DataOptions(classes="labels.h5:happy,angry,sad,neutral")
    fixture, place, samples = REAL[reader, layout]
    path = request.getfixturevalue(fixture) / place
    dataset = registry.load("datasets", reader).read(path, options)
    assert (dataset.packaging[: len(layout)], len(dataset.records)) == (layout, samples)
