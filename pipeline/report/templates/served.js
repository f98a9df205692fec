// The page of `aspectkit serve`. Users' words are only ever set as text.
"use strict";

const SURE = 0.65; // a verdict that is less probable is shown as doubtful
const MOST_SECONDS = 120;
const find = selector => document.querySelector(selector);
const { model, wording } = JSON.parse(find("#data").textContent);
const language = () => find("select").value;
const say = (key, value = "") => wording[key][language()].replace("{value}", () => value);
const notice = message => ({ text: "", verdicts: [], message });
let shown = notice("");

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function aspectVerdicts(aspects) {
  return model.aspects
    .filter(name => aspects[name].label !== model.classes[0])
    .map(name => {
      const { label, meaning, probabilities, evidence } = aspects[name];
      return { name, label, meaning, probability: probabilities[label], evidence };
    });
}

function labelVerdicts({ labels, ranked, evidence }) {
  const probabilities = new Map(ranked);
  return labels.map(name => ({ name, label: "✓", meaning: "other", probability: probabilities.get(name) ?? 0, evidence: evidence[name] }));
}

// Marks each clause that is evidence, and returns the marks by where they start.
function showReview(text, verdicts) {
  const characters = Array.from(text); // the offsets count code points, which a string's indices do not
  const quoted = verdicts.filter(verdict => verdict.evidence).sort((a, b) => a.evidence.start - b.evidence.start);
  const marks = new Map();
  const pieces = [];
  let position = 0;
  for (const { evidence } of quoted) {
    if (evidence.start < position) continue;
    const here = quoted.filter(verdict => verdict.evidence.start === evidence.start);
    const meanings = new Set(here.map(verdict => verdict.meaning));
    const mark = element("mark", evidence.text, meanings.size > 1 ? "other" : here[0].meaning);
    mark.classList.toggle("doubtful", here.every(verdict => verdict.probability < SURE));
    marks.set(evidence.start, mark);
    pieces.push(characters.slice(position, evidence.start).join(""), mark);
    position = evidence.end;
  }
  find("#review").replaceChildren(...pieces, characters.slice(position).join(""));
  return marks;
}

function verdictRow({ name, label, meaning, probability, evidence }, marks) {
  const doubtful = probability < SURE ? "doubtful" : "";
  const word = meaning === "other" ? label : say(meaning);
  const verdict = element("mark", doubtful ? say("perhaps", word) : word, `${meaning} ${doubtful}`);
  const row = element("tr", "", doubtful);
  for (const content of [model.titles?.[language()][name] ?? name, verdict, `${Math.round(100 * probability)}%`, evidence?.text ?? ""]) {
    row.insertCell().append(content);
  }
  row.onpointerenter = () => marks.get(evidence?.start)?.classList.add("chosen");
  row.onpointerleave = () => marks.get(evidence?.start)?.classList.remove("chosen");
  return row;
}

function show(next) {
  shown = next;
  document.documentElement.lang = language();
  for (const place of document.querySelectorAll("[data-say]")) place.textContent = say(place.dataset.say);
  const marks = showReview(shown.text, shown.verdicts);
  find("tbody").replaceChildren(...shown.verdicts.map(verdict => verdictRow(verdict, marks)));
  find("table").hidden = !shown.verdicts.length;
  find("button").disabled = shown.message === "waiting";
  find("#status").textContent = shown.message && say(shown.message, model.limits.text_characters.toLocaleString());
}

async function read(text) {
  if (Array.from(text).length > model.limits.text_characters) return notice("long");
  const response = await fetch("predict", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ texts: [text], probabilities: true, evidence: true }),
    signal: AbortSignal.timeout(1000 * MOST_SECONDS),
  });
  if (!response.ok) return notice(model.mentions && response.status === 422 ? "mention" : "failed");
  const [answer] = (await response.json()).predictions;
  if (answer.read === false) return notice("foreign");
  const verdicts = answer.aspects ? aspectVerdicts(answer.aspects) : labelVerdicts(answer);
  return { text: answer.text ?? text, verdicts, message: verdicts.length ? "" : "nothing" };
}

find("form").onsubmit = async event => {
  event.preventDefault();
  show(notice("waiting"));
  show(await read(find("#text").value).catch(() => notice("failed")));
};
find("select").value = navigator.language.startsWith("zh") ? "zh" : "en";
find("select").onchange = () => show(shown);
show(shown);
