// List the sections that hold every word of the query, each with its best passage.
// PAGES comes from search.py; Stemmer and stopwords come from Sphinx.
const LENGTH = 240;
// Dropping accents and case, one character at a time, keeps each word's place in the text.
const plain = (text) => text.replace(/[^\0-\x7f]/g, (c) => c.normalize("NFD")[0]).toLowerCase();
const query = new URLSearchParams(location.search).get("q")?.trim() ?? "";
// A number, such as 82.95 or 11,426, is one word.
const words = plain(query).match(/\d+(?:[.,]\d+)+|[\p{L}\p{N}_]+/gu) ?? [];
const telling = words.filter((word) => !stopwords.has(word));

const patterns = (telling.length ? telling : words).map((word) => {
  if (/^[\d.,]+$/.test(word)) {
    const digits = [...word.replaceAll(",", "")].join(",?").replace(".", "\\.");
    return new RegExp(`(?<![\\d.,])${digits}(?!,?\\d)`);
  }
  // A stem may not be a prefix of its word ("privaci"), so look for what the two have in common.
  const stem = new Stemmer().stemWord(word);
  return new RegExp(`(?<!\\p{L})${word.startsWith(stem) ? stem : stem.slice(0, -1)}\\p{L}*`, "u");
});
const anyWord = new RegExp(patterns.map((pattern) => pattern.source).join("|"), "gu");
const count = (text) => patterns.filter((pattern) => pattern.test(plain(text))).length;
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// More of the words is better, then prose over headings and code, then the exact phrase.
function merit(text) {
  const found = count(text);
  return found && 4 * found + 2 * /[.:]$/.test(text) + plain(text).includes(plain(query));
}

function quote(text) {
  const first = plain(text).search(anyWord);
  const start = text.length > LENGTH ? text.lastIndexOf(" ", first - LENGTH / 3) + 1 : 0;
  const end = text.indexOf(" ", start + LENGTH);
  const excerpt = (start ? "… " : "") + (end < 0 ? text.slice(start) : `${text.slice(start, end)} …`);
  const paragraph = element("p", { className: "context" });
  let done = 0;
  for (const { 0: word, index } of plain(excerpt).matchAll(anyWord)) {
    const mark = element("mark", { textContent: excerpt.slice(index, index + word.length) });
    paragraph.append(excerpt.slice(done, index), mark);
    done = index + word.length;
  }
  paragraph.append(excerpt.slice(done));
  return paragraph;
}

const results = Object.entries(PAGES).flatMap(([page, sections]) => {
  const title = Object.values(sections)[0]?.[0];
  return Object.entries(sections)
    .filter(([, passages]) => patterns.length && count(passages.join(" ")) === patterns.length)
    .map(([id, [heading, ...passages]]) => {
      const best = passages.reduce((a, b) => (merit(b) > merit(a) ? b : a), passages[0] ?? "");
      const name = heading === title ? title : `${title} › ${heading}`;
      return { href: `${page}#${id}`, name, best, rank: merit(best) + merit(heading) + count(title) };
    });
});

const list = element("ul", { className: "search" });
for (const { href, name, best } of results.sort((a, b) => b.rank - a.rank)) {
  list.appendChild(element("li")).append(element("a", { href, textContent: name }), quote(best));
}
const found = `${results.length || "No"} section${results.length === 1 ? "" : "s"}`;
const summary = element("p", { textContent: `${found} found for “${query}”.` });
document.getElementById("search-results").append(...(query ? [summary, list] : []));
document.querySelectorAll("input[name=q]").forEach((input) => (input.value = query));
