// The list of reviews, its filters and its corrections. The filters live in the address. Users' words are only set as text.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const form = byId("filters");
const ASPECTS = data.header.length - 2;
const FIRST_PAGE = 5;
const PAGE = 30;
const reviews = data.reviews.map(([text, day, stars, groups, version, kinds, marks], number) => ({
  number, text, day, stars, groups, version, kinds,
  marks: marks.map(([topic, label, percent, start, end]) => ({ topic, label, percent, start, end })),
}));

function say(key, parts = {}) {
  return data.words[`script_${key}`].replace(/\{(\w+)\}/g, (_, name) => parts[name].toLocaleString("en"));
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Corrections: for a review's number, each topic's new class. A problem's is 0, as "not mentioned" is.

let corrections = {};
try {
  corrections = JSON.parse(localStorage.getItem(data.id)) ?? {};
} catch {} // where storage is refused, corrections last as long as the page

const modelLabel = (review, aspect) => review.marks.find((mark) => mark.topic === aspect)?.label ?? 0;
const labelOf = (review, aspect) => corrections[review.number]?.[aspect] ?? modelLabel(review, aspect);

function correct(review, topic, label) {
  const own = (corrections[review.number] ??= {});
  own[topic] = label;
  if (label === null) delete own[topic];
  if (!Object.keys(own).length) delete corrections[review.number];
  try {
    localStorage.setItem(data.id, JSON.stringify(corrections));
  } catch {}
  countCorrections();
}

function countCorrections() {
  const count = Object.keys(corrections).length;
  byId("corrections").hidden = !count;
  byId("corrections").firstChild.textContent = say("corrections", { count });
}

function saveCorrections() {
  const guarded = (text) => (/^\s*[=+\-@]/.test(text) ? `'${text}` : text); // or a spreadsheet would run it
  const rows = Object.entries(corrections).map(([number, own]) => {
    const topics = Object.keys(own).map(Number);
    const isLabelled = topics.some((topic) => topic < ASPECTS); // else nobody has vouched for its labels
    const labels = data.header.slice(1, -1).map((_, aspect) => (isLabelled ? data.classes[labelOf(reviews[number], aspect)].word : ""));
    const problems = topics.filter((topic) => topic >= ASPECTS).map((topic) => data.topics[topic].slice(1, -1));
    return [guarded(reviews[number].text), ...labels, guarded(problems.join("\n"))];
  });
  const lines = [data.header.map(guarded), ...rows].map((row) => row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(","));
  const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "corrections.csv" }).click();
}

function editor(review, redraw) {
  const choices = data.topics.slice(0, ASPECTS).map((title, aspect) => {
    const select = element("select", {}, ...data.classes.map(({ name }, label) => new Option(name, label)));
    select.value = labelOf(review, aspect);
    select.onchange = () => {
      correct(review, aspect, Number(select.value) === modelLabel(review, aspect) ? null : Number(select.value));
      redraw();
    };
    return element("label", {}, title, select);
  });
  const problems = review.marks.filter(({ topic }) => topic >= ASPECTS).map(({ topic }) => {
    const box = element("input", { type: "checkbox", checked: corrections[review.number]?.[topic] !== 0 });
    box.onchange = () => {
      correct(review, topic, box.checked ? null : 0);
      redraw();
    };
    return element("label", {}, box, say("belongs", { topic: data.topics[topic] }));
  });
  return element("div", { className: "editor" }, ...problems, ...choices);
}

// One review

function markedText(text, marks, searches) {
  const characters = Array.from(text); // the offsets count code points
  const styles = characters.map(() => "");
  for (const { start, end } of marks) styles.fill("evidence", start, end);
  for (const match of searches.flatMap((search) => [...text.matchAll(search)])) {
    const start = Array.from(text.slice(0, match.index)).length;
    styles.fill("found", start, start + Array.from(match[0]).length);
  }
  const paragraph = element("p", {});
  for (let start = 0, end = 1; end <= styles.length; end++) {
    if (styles[end] === styles[start]) continue;
    const part = characters.slice(start, end).join("");
    paragraph.append(styles[start] ? element("mark", { className: styles[start] }, part) : part);
    start = end;
  }
  return paragraph;
}

function tags(review) {
  const own = corrections[review.number] ?? {};
  const topics = new Set([...review.marks.map((mark) => mark.topic), ...Object.keys(own).map(Number)]);
  const distinct = new Map([...topics].map((topic) => [data.topics[topic], topic])); // a change may bear its problem's name
  return [...distinct].map(([title, topic]) => {
    if (topic >= ASPECTS) return element("span", { className: topic in own ? "tag removed" : "tag" }, title);
    const { name, measure } = data.classes[labelOf(review, topic)];
    const mark = review.marks.find((mark) => mark.topic === topic);
    const remark = topic in own ? say("corrected") : data.calibrated ? say("confidence", mark) : "";
    return element("span", { className: `tag ${measure}` }, say("verdict", { topic: title, verdict: name }), " ", element("small", {}, remark));
  });
}

function card({ review, marks }, searches) {
  const about = review.groups.map((code, number) => data.groups[number][code]);
  about.push(review.day, data.releases[review.version], review.stars && `${review.stars}★`, ...review.kinds.map((kind) => data.kinds[kind]));
  const tagLine = element("span", {}, ...tags(review));
  const button = element("button", { type: "button", hidden: !data.correctable }, say("correct"));
  const article = element("article", { className: "review" }, element("small", {}, about.filter(Boolean).join(" · ")));
  article.append(markedText(review.text, marks, searches), tagLine, button);
  button.onclick = () => {
    if (article.lastChild === button) article.append(editor(review, () => tagLine.replaceChildren(...tags(review))));
    else article.lastChild.remove();
  };
  return article;
}

// The filters

function searchFor(word) {
  const pattern = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/['’]/g, "['’]");
  const letter = "[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}\\p{N}]"; // of the scripts that put spaces between words
  const edge = (character, test) => (new RegExp(letter, "u").test(character) ? `(${test}${letter})` : "");
  return new RegExp(edge(word[0], "?<!") + pattern + edge(word.at(-1), "?!"), "giu");
}

function matching(filters, searches) {
  const differs = (name, value) => name in filters && Number(filters[name]) !== value;
  const isOfMeasure = ({ topic, label }) =>
    !filters.measure || (topic < ASPECTS ? ["mention", data.classes[label].measure].includes(filters.measure) : "topic" in filters);
  const matches = [];
  for (const review of reviews) {
    const marks = review.marks.filter((mark) => !differs("topic", mark.topic) && isOfMeasure(mark));
    const day = review.day && `${review.day}-01`.slice(0, 10);
    if (("topic" in filters || filters.measure) && !marks.length) continue;
    if (review.groups.some((code, number) => differs(`group${number}`, code))) continue;
    if (differs("version", review.version) || differs("stars", review.stars)) continue;
    if ("kind" in filters && !review.kinds.includes(Number(filters.kind))) continue;
    if ((filters.first && day < filters.first) || (filters.last && (!day || day > filters.last))) continue;
    if (searches.every((search) => review.text.search(search) >= 0)) matches.push({ review, marks: "topic" in filters || filters.measure ? marks : [] });
  }
  const merit = ({ marks }) => ("topic" in filters ? marks[0].percent : 0);
  return matches.sort((a, b) => merit(b) - merit(a) || b.review.day.localeCompare(a.review.day));
}

function addressFilters() {
  return Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));
}

function formFilters() {
  return Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
}

function go(filters, how = "pushState") {
  history[how](null, "", `#${new URLSearchParams(filters)}`);
  show();
}

function activeFilters() {
  const filters = formFilters();
  const chips = Object.keys(filters).map((name) => {
    const field = form.elements[name];
    const { [name]: _, ...others } = filters;
    const text = say("verdict", { topic: field.labels[0].firstChild.textContent, verdict: field.selectedOptions?.[0].text ?? field.value });
    return element("button", { type: "button", onclick: () => go(others) }, `${text} ✕`);
  });
  return chips.length ? [...chips, element("button", { type: "button", id: "clear", onclick: () => go({}) }, say("clear"))] : [];
}

function show() {
  const filters = addressFilters();
  for (const field of form.elements) {
    if (field.value !== (filters[field.name] ?? "")) field.value = filters[field.name] ?? "";
  }
  const searches = (filters.search ?? "").split(/\s+/).filter(Boolean).map(searchFor);
  const matches = matching(filters, searches);
  const sentence = !data.sampled ? "shown" : filters.count ? "shown_of" : "shown_in_sample";
  byId("shown").textContent = say(sentence, { count: matches.length, total: Number(filters.count) });
  byId("active").replaceChildren(...activeFilters());
  const showMore = (count) => {
    const shown = byId("list").childElementCount;
    byId("list").append(...matches.slice(shown, shown + count).map((match) => card(match, searches)));
    byId("more").hidden = shown + count >= matches.length;
  };
  byId("list").replaceChildren();
  byId("more").onclick = () => showMore(PAGE);
  showMore(Object.keys(filters).length ? PAGE : FIRST_PAGE);
}

// Setting up

const options = { topic: data.topics, kind: data.kinds, version: data.releases, stars: { 1: "1★", 2: "2★", 3: "3★", 4: "4★", 5: "5★" } };
data.groups.forEach((names, number) => (options[`group${number}`] = names));
for (const [name, texts] of Object.entries(options)) {
  for (const [value, text] of Object.entries(texts)) form.elements[name]?.append(new Option(text, value));
}
form.onsubmit = (event) => event.preventDefault();
form.oninput = ({ target }) => go(formFilters(), target.tagName === "INPUT" && target.name in addressFilters() ? "replaceState" : "pushState");
byId("save").onclick = saveCorrections;
addEventListener("hashchange", show);
addEventListener("pageshow", show);
document.addEventListener("click", (event) => {
  const target = event.target.closest("a[href^='#']")?.getAttribute("href").slice(1);
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault(); // a link to a section must not take the filters out of the address
  if (target.includes("=")) go(target);
  if (target === "top") scrollTo(0, 0);
  else byId(target.includes("=") ? "reviews" : target).scrollIntoView();
});
show();
countCorrections();
if (Object.keys(addressFilters()).length) byId("reviews").scrollIntoView();
