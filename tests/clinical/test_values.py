from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.clinical.observations import HOUR, Matching, Observation, Subject
from hilum.clinical.quantities import QUANTITIES, checked, find_quantity
from hilum.clinical.sheet import read_observations
from hilum.sheets.times import time_of

WHEN = datetime(2024, 3, 31, 14, 5).timestamp()
CLEAN = "patient_id,date,SpO2 (%),Urea (mmol/L)\n0042,2024-03-31 14:05,95,5.8\n"


def read(tmp_path, text):
    (tmp_path / "labs.csv").write_text(text)
    return read_observations(tmp_path / "labs.csv")


@pytest.mark.parametrize(
    ("name", "value", "unit", "expected"),
    [
        ("3094-0", 14, "mg/dL", 5.0),
        ("3091-6", 30, "mg/dl", 5.0),
        ("777-3", 208, "10*3/uL", 208),
        ("Platelets", 208_000, "/µL", 208),
        ("PLT", 208, "×10⁹/l", 208),
        ("CRP", 1.2, "mg/dL", 12),
        ("48065-7", 500, "ng/mL{FEU}", 0.5),
        ("pO₂", 10, "kPa", 75),
        ("2703-7", 80, "mm[Hg]", 80),
        ("eGFR", 90, "mL/min/{1.73_m2}", 90),
        ("Creatinine", 1, "mg/dL", 88.4),
    ],
)
def test_units(name, value, unit, expected):
    assert find_quantity(name).convert(value, unit) == pytest.approx(expected, rel=0.002)


def test_every_loinc_code_has_its_check_digit():
    for code in (code for each in QUANTITIES for code in each.codes):
        digits = [int(each) * (1 + place % 2) for place, each in enumerate(code.replace("-", "")[::-1])]
        assert sum(each // 10 + each % 10 for each in digits) % 10 == 0, code


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Lab export;;;\n\nPatient ID;Date;Time;spo2;UREA [mmol/l];Name\n0042;31.03.2024;14:05;95 %;5,8;Doe\n",
        "MRN\tdate\tloinc\tvalue\tunit\n0042\t3/31/2024 2:05 PM\t59408-5\t95\t%\n0042\t31 Mar 2024 "
        "14:05\t22664-7\t5.8\tmmol/L",
    ],
)
def test_sheets_as_laboratories_export_them(tmp_path, text):
    expected = [Observation("0042", "", "spo2", WHEN, 95), Observation("0042", "", "urea", WHEN, 5.8)]
    assert read(tmp_path, text).observations == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (" (mmol/L)", "", "urea needs a unit"),
        ("mmol/L", "mg/L", "urea is not in 'mg/L'"),
        (",95,", ",0.95,", r"line 2, column 'SpO2 \(%\)': spo2 cannot be 0.95"),
        ("2024-03-31", "03/04/2024", "in another order"),
        ("2024-03-31 14:05", "14:05 03/04/2024", "in another order"),
        ("2024-03-31", "24-03-31", "in another order"),
        ("14:05", "14:05 EST", "unknown zone"),
        ("patient_id", "id", "needs the columns patient_id"),
        ("2024-03-31 ", "", "not a whole date"),
        ("patient_id", "name", "Names are never used"),
        ("0042", "", "no patient id"),
        ("5.8\n", "5.8\n0042,2024-03-31 14:05,90,\n", "another spo2 for the same patient"),
        ("SpO2 (%)", "sex", "write M or F"),
    ],
)
def test_a_doubtful_sheet_is_refused(tmp_path, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, CLEAN.replace(old, new))


def test_what_is_no_value_is_passed_over_by_name(tmp_path):
    rows = [
        "crp,,positive,,",
        "sex,,U,,",
        "lymphocytes,,25,%,",
        "spo2,,70,%,entered-in-error",
        "spo2,,95,%,final",
        "K,6298-4,4,,",
    ]
    text = "patient_id,date,test,loinc,value,unit,status\n" + "".join(f"1,2024-03-31,{row}\n" for row in rows)
    observations, passed_over = read(tmp_path, text)
    assert [(each.name, each.value) for each in observations] == [("spo2", 95)]
    assert passed_over == ["crp in line 2", "sex in line 3", "lymphocytes in line 4", "6298-4"]
    assert time_of("2024-03-31 10:00 UTC+2") == time_of("2024-03-31T08:00Z")


def test_other_dates_in_the_column_say_which_comes_first(tmp_path):
    rows = read(tmp_path, "mrn,date,spo2\n1,03/04/2024,95\n2,13/04/2024,95\n").observations
    assert rows[0].taken_at == datetime(2024, 4, 3, 12).timestamp()


@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%Y%m%d%H%M", "%b %d, %Y %I:%M %p"]),
)
def test_times_in_any_spelling(moment, form):
    moment = moment.replace(second=0, microsecond=0, fold=0)
    assert time_of(moment.strftime(form)) == moment.timestamp()
    assert time_of(f"{moment:%Y-%m-%dT%H:%M}+02:00") == moment.replace(tzinfo=UTC).timestamp() - 2 * HOUR


def test_a_value_belongs_by_id_issuer_and_time():
    def spo2(patient, issuer, hours, value):
        return Observation(patient, issuer, "spo2", WHEN + hours * HOUR, value)

    matching, study = Matching("HOME", 48, 24), Subject("0042", "", WHEN)
    strangers = [
        spo2("42", "", 0, 1),
        spo2("0042", "AWAY", 0, 2),
        spo2("0042", "", -49, 3),
        spo2("0042", "", 25, 4),
    ]
    assert matching.values(study, strangers) == {}
    ours = [spo2("0042", "", -30, 90), spo2("0042", "HOME", 2, 95), spo2("0042", "", -3, 97)]
    assert matching.values(study, strangers + ours) == {"spo2": 95}
    assert matching.values(Subject("", "", WHEN), [spo2("", "", 0, 95)]) == {}
    assert matching.values(Subject("0042", "", None), ours) == {}
    with pytest.raises(ValueError, match="no clinical value 'sp02'"):
        checked({"sp02": 95})
