// Values in words.

export const PRIORITIES = {
  urgent: "Urgent",
  high: "High",
  not_assessed: "Not assessed",
  routine: "Routine",
};
export const STATES = {
  under_way: "Under way",
  analysed: "Analysed",
  declined: "Declined",
  failed: "Failed",
};
export const LABELS = {
  covid19: "COVID-19",
  other_pneumonia: "Other pneumonia",
  no_pneumonia: "No pneumonia",
};

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const two = (value) => String(value).padStart(2, "0");

export const number = (value, digits = 0) =>
  value == null
    ? "–"
    : value
        .toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })
        .replace("-", "−");

export const percent = (value) => (value == null ? "–" : `${number(value, 1)}%`);
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const sentence = (key) => key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export function clock(seconds) {
  const time = new Date(seconds * 1000);
  return `${two(time.getHours())}:${two(time.getMinutes())}`;
}

/** The month is spelled out, since 03/04 is two different days in one hospital. */
export function moment(seconds) {
  if (seconds == null) return "";
  const time = new Date(seconds * 1000);
  return `${time.getDate()} ${MONTHS[time.getMonth()]} ${time.getFullYear()}, ${clock(seconds)}`;
}

export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return "< 1 min";
  if (minutes < 60) return `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** DICOM's Family^Given^Middle^Prefix^Suffix, with each script after an equals sign. */
export function personName(name) {
  const scripts = name.split("=").map((script) => {
    const [family, ...rest] = script.split("^");
    return [family, rest.filter(Boolean).join(" ")].filter(Boolean).join(", ");
  });
  return joined(...scripts) || "No name";
}

function birth(date) {
  const [, year, month, day] = /^(\d{4})-?(0[1-9]|1[0-2])-?(\d\d)$/.exec(date) ?? [];
  return date && `born ${year ? `${Number(day)} ${MONTHS[month - 1]} ${year}` : date}`;
}

export const patientLine = ({ patient_id: id, sex, birth_date: born }) =>
  joined(id || "No ID", { F: "female", M: "male" }[sex], birth(born));
