// Saving a table as CSV.

/** Text that a spreadsheet would take for a formula, a number, a date or a truth value. */
const NOT_PLAIN_TEXT = /^(\P{L}|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}*[\s./-]*\d)/iu;

/** Returns a user's text with an apostrophe in front, if a spreadsheet would not keep it as text. */
function asText(text) {
  return NOT_PLAIN_TEXT.test(text) ? `'${text}` : text;
}

/** Offers rows of text, numbers and nulls as a download. With a `decimal` comma, semicolons separate
 * the cells, as spreadsheets in such languages expect. */
function saveCsv(name, rows, decimal = ".") {
  const cell = (value) => {
    if (typeof value === "number") return String(Number(value.toFixed(4))).replace(".", decimal);
    return /[",;\t\r\n]/.test(value ?? "") ? `"${value.replaceAll('"', '""')}"` : (value ?? "");
  };
  const lines = rows.map((row) => `${row.map(cell).join(decimal === "," ? ";" : ",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function readersDecimal() {
  return (1.5).toLocaleString(navigator.language).includes(",") ? "," : ".";
}
