"""From users' tables to classes, patients and features."""

import numpy as np
import pytest

from hilum.analysis.extraction import Provenance
from hilum.modelling.training_data import load_training_data
from tests.modelling.tables import cohort, recipe

TABLE = cohort()
Y, FEATURES = TABLE["sick"], [name for name in TABLE if "glcm" in name]
RANDOM = np.random.default_rng(0)
AGE, NOISE = RANDOM.integers(20, 90, 90), RANDOM.normal(size=90)
EVERYTHING = recipe().model_copy(update={"sets": {"all": ("*",)}})
ORDINAL = recipe().model_copy(update={"ordinal": True})


def load(*tables, plan=EVERYTHING, label="sick", **options):
    return load_training_data(tables, plan, label=label, **options)


def test_ids_sites_and_other_labels_never_become_features():
    others = {
        "PatientID": np.arange(90) * 7,
        "Hospital": Y,
        "Death": Y,
        "rt-PCR": Y,
        "CO-RADS": Y,
        "Reader 2": Y,
        "diagnostics_Mask-original_VoxelNum": NOISE,
        "No.": AGE,
        "Pat. Nr.": np.arange(90) * 1000,
        "Every third": RANDOM.permutation(270)[:90],
        "kvp": [120] * 90,
        "Lfd": RANDOM.permutation(90),
        "comment": [f"note {row}" for row in range(90)],
    }
    clinical = {
        "age": AGE,
        "Sex": RANDOM.choice(["M", "f"], 90),
        "body_mass_index": NOISE,
        "No. of lobes": AGE % 5,
    }
    data, features = load(TABLE | others | clinical)
    assert data.names == [*FEATURES, *clinical]
    assert set(features.unused) == {"id", "sick", *others}
    assert load(TABLE | clinical, plan=recipe())[0].names == FEATURES
    assert load(TABLE | clinical, plan=recipe(), keep=["AGE"], drop=["*F[2-7]"])[0].names == [
        *FEATURES[:2],
        "age",
    ]


@pytest.mark.parametrize(
    "values",
    [
        1 - Y,
        np.where(np.arange(90) < 2, 1 - Y, Y),
        Y + 0.1 * NOISE,
        np.array(["home", "ward"])[Y],
        np.where(Y, NOISE, np.nan),
        Y * (np.arange(90) < 66),
    ],
    ids=["copy", "nearly", "with noise", "in words", "filled in for one class", "implies it"],
)
def test_a_column_that_all_but_equals_the_label_stops_the_run(values):
    with pytest.raises(ValueError, match="'Befund' all but equals the label 'sick'"):
        load(TABLE | {"Befund": values}, plan=recipe())
    with pytest.raises(ValueError, match="Befund"):
        load(TABLE | {"Befund": values}, keep=["*"])
    assert "Befund" not in load(TABLE | {"Befund": values}, drop=["befund"])[0].names


def test_tables_join_on_the_id_whatever_its_order_and_zeros():
    order = RANDOM.permutation(90)[:80]
    data, _ = load(
        {key: TABLE[key] for key in ("id", *FEATURES)}, {"ID": order, "sick": Y[order], "age": AGE[order]}
    )
    rows = np.sort(order)
    assert data.ids == [TABLE["id"][row] for row in rows]
    assert (data.y.tolist(), data.x[:, -1].tolist()) == (Y[rows].tolist(), AGE[rows].tolist())
    assert "10 rows of table 1" in data.notes[0]


def test_rows_are_one_patient_by_their_patient_id_or_by_one_scan():
    table = TABLE | {"patient_id": ["p", "p", *map(str, range(88))]}
    table |= {name: np.r_[TABLE[name][:-1], TABLE[name][1]] for name in FEATURES}
    patients = load(table)[0].patients
    assert (patients[0] == patients[1] == patients[-1], len(set(patients))) == (True, 88)


@pytest.mark.parametrize(
    ("where", "keep"),
    [
        (["Age in years>=50"], AGE >= 50),
        (["age>=50"], AGE >= 50),
        (["ward = a,B", "age < 80"], (np.arange(90) % 5 < 2) & (AGE < 80)),
        (["ward != 'c' and age > 30"], (np.arange(90) % 5 != 2) & (AGE > 30)),
        (["ward in ['a', 'b']"], np.arange(90) % 5 < 2),
        (["Ward not in a"], np.arange(90) % 5 != 0),
    ],
)
def test_where(where, keep):
    data, _ = load(TABLE | {"age": AGE, "Age in years": AGE, "ward": list("abcde") * 18}, where=where)
    assert list(map(int, data.ids)) == np.flatnonzero(keep).tolist()


@pytest.mark.parametrize(
    ("values", "options", "kind", "classes"),
    [
        (["Yes", "no", "NO"], {}, "binary", ("NO", "Yes")),
        (["1.0", "0", "1"], {}, "binary", ("0", "1")),
        (["severe", "non-severe", "Non severe"], {}, "binary", ("Non severe", "severe")),
        (["COVID-19", "CAP", "CAP"], {}, "binary", ("CAP", "COVID-19")),
        (["+", "-", "-"], {}, "binary", ("-", "+")),
        (["N", "M", "F"], {"order": ["N", "M", "F"]}, "ordinal", ("N", "M", "F")),
        (["0", "<50%", ">50%"], {"order": ["0", "<50%", ">50%"]}, "ordinal", ("0", "<50%", ">50%")),
        (["a", "b", "c"], {}, "multiclass", ("a", "b", "c")),
        (["a", "b", "c"], {"positive": ["A"]}, "binary", ("b or c", "a")),
        (["a", "b", "c"], {"order": ["c", "a", "b"]}, "ordinal", ("c", "a", "b")),
        (["critical", "control", "mild"], {"plan": ORDINAL}, "ordinal", ("control", "mild", "critical")),
        (["CT-10", "CT-2", "CT-1"], {"plan": ORDINAL}, "ordinal", ("CT-1", "CT-2", "CT-10")),
    ],
)
def test_labels_as_people_write_them(values, options, kind, classes):
    found = load(cohort(signal=0) | {"sick": values * 30}, **options)[0].target
    assert (found.kind, found.classes) == (kind, classes)


@pytest.mark.parametrize("name", ["pat_id", "PID", "Patient No.", "PatientName", "participant_id"])
def test_any_id_that_repeats_keeps_its_rows_together(name):
    assert len(set(load(TABLE | {name: np.arange(90) % 45})[0].patients)) == 45


def test_scans_share_their_patients_row_of_another_table():
    scans = TABLE | {"patient_id": np.arange(90) // 3}
    data, _ = load({"patient_id": np.arange(30), "age": AGE[:30]}, scans)
    assert (data.ids, data.values(["age"]).ravel().tolist()) == (TABLE["id"], np.repeat(AGE[:30], 3).tolist())
    assert len(set(data.patients)) == 30  # each has both classes


def test_letters_and_limits_stay_apart():
    data, features = load(TABLE | {"place": list("NSEWF") * 18, "old": ["<65", ">=65"] * 45}, site="place")
    assert (len(set(data.sites)), features.unused["old"]) == (5, "text")


def test_a_users_column_that_starts_like_an_extracted_one_is_checked():
    provenance = Provenance.of(recipe().extract.resolve(), "1").model_dump_json()
    table = TABLE | {"hilum_extraction": [provenance] * 90, "lungs_original_glcm_Perfect": Y + NOISE / 100}
    assert "lungs_original_glcm_Perfect" in load(table)[0].names
    with pytest.raises(ValueError, match="lungs_affected"):
        load(table | {"lungs_affected": Y})


def test_the_node_feeds_only_columns_whose_unit_is_known():
    columns = {"CRP (mg/dL)": NOISE, "urea": NOISE + 1, "Age": AGE, "Sex": list("MF") * 45, "gender": AGE % 2}
    data, _ = load(TABLE | columns)
    assert data.clinical_sources(data.names) == {
        "CRP (mg/dL)": ("crp", 10),
        "Age": ("age", 1),
        "Sex": ("male", 1),
    }


def test_a_balanced_cohort():
    assert np.bincount(load(TABLE, balance=True)[0].y).tolist() == [30, 30]


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"sick": [1] * 90}, {}, "only one class"),
        ({"sick": [1] * 5 + [0] * 85}, {}, "Too few cases.*5 with 1"),
        ({"sick": NOISE}, {}, "90 different values"),
        ({"sick": ["a", "b"] * 45}, {}, "--positive"),
        ({"sick": ["a", "b", "c"] * 30}, {"plan": ORDINAL}, "--order"),
        ({"corads": [1, 5, 6] * 30}, {"plan": ORDINAL, "label": "corads"}, "CO-RADS 6 is no grade"),
        ({"id": ["7", "7", *TABLE["id"][2:]]}, {}, "'7' is a duplicate"),
        ({"id": ["", *TABLE["id"][1:]]}, {}, "a label but no id"),
        ({}, {"label": "sik"}, "Did you mean 'sick'"),
        ({}, {"drop": ["gone"]}, "no column 'gone'"),
        ({}, {"where": ["sick=2"]}, "no row has '2' in sick. It has 0, 1"),
        ({}, {"where": ["sick"]}, "--where takes"),
        ({}, {"where": ["sick=1 or sick=0"]}, "--where takes"),
        ({"place": ["A"] * 90}, {"site": "place"}, "two sites or more"),
    ],
)
def test_bad_tables_are_refused_by_cause(changes, options, cause):
    with pytest.raises(ValueError, match=cause):
        load(TABLE | changes, **options)


def test_tables_that_disagree_are_refused():
    with pytest.raises(ValueError, match=r"column 'sick' has '1', but .* has '0'"):
        load(TABLE, {"id": TABLE["id"], "sick": 1 - Y})


def test_the_real_tables_keep_their_labels_out(shared):
    folder = shared / "tables/ictcf"
    data, features = load(folder / "radiomics.csv.gz", folder / "clinical.csv.gz", label="severe")
    assert (
        len(data.names) + list(features.unused.values()).count("constant or empty"),
        len(data.y) - len(set(data.patients)),
    ) == (501, 3)
    assert {"morbidity", "covid", "death", "pcr", "ct_read", "hospital", "scan_group"} < set(features.unused)
