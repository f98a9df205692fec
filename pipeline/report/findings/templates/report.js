// The chart and the list of reviews. Users' words are only ever set as text, and none is handed to Plotly,
// which would read markup in them.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const MEASURES = ["mention", "praise", "complaint"];
const FIRST_PAGE = 5;
const PAGE = 30;
const RED = "#c0392b";
const GREY = "#7b8794";
const groupNames = new Map(data.groups);
const byId = (id) => document.getElementById(id);

function say(key, parts = {}) {
  return data.words[key].replace(/\{(\w+)\}/g, (_, name) => parts[name]);
}

function element(tag, text, className = "") {
  const node = document.createElement(tag);
  node.textContent = text;
  node.className = className;
  return node;
}

function monthName(month) {
  return `${Math.floor(month / 12)}-${String((month % 12) + 1).padStart(2, "0")}`;
}

function topicName(topic) {
  return topic < data.aspects ? data.topics[topic] : `“${data.topics[topic]}”`;
}

function fillGroups(select, keys) {
  select.append(new Option(say("all_groups"), ""));
  data.columns.forEach((column, number) => {
    const options = document.createElement("optgroup");
    options.label = column;
    for (const key of keys.filter((key) => key.startsWith(`${number}:`))) {
      options.append(new Option(groupNames.get(key), key));
    }
    select.append(options);
  });
}

// The reviews

let matches = [];

function matchingMarks(marks, topic, measure) {
  const isOfTopic = (mark) => topic === "" || mark[0] === Number(topic);
  const isOfMeasure = (mark) => measure === "" || measure === "mention" || MEASURES[mark[1]] === measure;
  return marks.filter((mark) => isOfTopic(mark) && isOfMeasure(mark));
}

function markedText(text, marks) {
  const characters = Array.from(text); // the offsets count code points
  const paragraph = element("p", "");
  let done = 0;
  for (const [, , , start, end] of [...marks].sort((a, b) => a[3] - b[3])) {
    if (start >= done && end > start) {
      paragraph.append(characters.slice(done, start).join(""));
      paragraph.append(element("mark", characters.slice(start, end).join("")));
      done = end;
    }
  }
  paragraph.append(characters.slice(done).join(""));
  return paragraph;
}

function reviewCard({ review: [text, day, stars, groups], marks }) {
  const about = groups.map((code, number) => groupNames.get(`${number}:${code}`));
  about.push(day || (data.span && say("undated_review")), stars && `${stars}★`);
  const card = element("article", "", "review");
  card.append(element("small", about.filter(Boolean).join(" · ")), markedText(text, marks));
  for (const [topic, measure, sureness] of marks) {
    const verdict = topic < data.aspects ? `: ${say(MEASURES[measure])} ${sureness}%` : "";
    card.append(element("span", topicName(topic) + verdict, `tag ${MEASURES[measure]}`));
  }
  return card;
}

function showMore(count) {
  const shown = byId("list").childElementCount;
  byId("list").append(...matches.slice(shown, shown + count).map(reviewCard));
  byId("more").hidden = shown + count >= matches.length;
}

function filterReviews(count = PAGE) {
  const topic = byId("topic").value;
  const measure = byId("measure").value;
  const [column, code] = byId("group").value.split(":");
  const first = byId("first-month").value;
  const last = byId("last-month").value;
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  matches = [];
  for (const review of data.reviews) {
    const [text, day, , groups, allMarks] = review;
    const month = day.slice(0, 7);
    const marks = matchingMarks(allMarks, topic, measure);
    if ((topic !== "" || measure !== "") && !marks.length) continue;
    if (column !== "" && groups[column] !== Number(code)) continue;
    if ((first && month < first) || (last && (!month || month > last))) continue;
    if (words.every((word) => text.toLowerCase().includes(word))) matches.push({ review, marks });
  }
  const sureness = (match) => (topic === "" ? 0 : match.marks[0][2]);
  matches.sort((a, b) => sureness(b) - sureness(a) || b.review[1].localeCompare(a.review[1]));
  const parts = { count: matches.length.toLocaleString("en"), kept: data.reviews.length.toLocaleString("en") };
  byId("shown").textContent = say(data.sampled ? "shown_of_sample" : "shown", parts);
  byId("list").replaceChildren();
  showMore(count);
}

function setFilters({ topic, measure, group, first, last }) {
  byId("topic").value = topic;
  byId("measure").value = measure;
  byId("group").value = group;
  byId("first-month").value = first;
  byId("last-month").value = last;
  byId("search").value = "";
  filterReviews();
}

// The chart

function pointsOf(trend, topic) {
  const [rates, lows, highs] = trend.rates[topic];
  return trend.starts.map((start, place) => {
    const first = Math.max(start, data.span[0]);
    const last = Math.min(start + trend.step - 1, data.span[1]);
    return {
      middle: new Date(Date.UTC(Math.floor(start / 12), start % 12, 15 * trend.step)).toISOString().slice(0, 10),
      first: monthName(first),
      last: monthName(last),
      reviews: trend.reviews[place],
      rate: rates[place] / 10000,
      low: lows[place] / 10000,
      high: highs[place] / 10000,
      isThin: trend.reviews[place] < data.thin,
      isPartial: last === data.span[1] && (data.partial || last < start + trend.step - 1),
    };
  });
}

function describePoint(point) {
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const period = point.first === point.last ? point.first : `${point.first} – ${point.last}`;
  const rates = { rate: percent(point.rate), low: percent(point.low), high: percent(point.high) };
  const link = element("a", say("point", { period, reviews: point.reviews.toLocaleString("en"), ...rates }));
  link.href = "#reviews";
  link.dataset.topic = byId("trend-topic").value;
  link.dataset.group = byId("trend-group").value;
  link.dataset.measure = byId("trend-start").dataset.measure;
  link.dataset.first = point.first;
  link.dataset.last = point.last;
  byId("point").replaceChildren(link, point.isPartial ? ` (${say("partial")})` : "");
}

function drawChart() {
  const topic = byId("trend-topic").value;
  const group = byId("trend-group").value;
  const trend = data.trends[group];
  const hasTrend = Boolean(trend?.rates[topic]);
  byId("chart").hidden = !hasTrend;
  if (!hasTrend) {
    byId("point").textContent = say("no_trend");
    return;
  }
  const points = pointsOf(trend, topic);
  const everyone = group ? pointsOf(data.trends[""], topic).filter((point) => !point.isThin) : [];
  const solid = points.filter((point) => !point.isThin);
  const line = solid.length > 1 ? solid : points;
  const top = 1.1 * Math.max(0.01, ...line.map((point) => point.high), ...everyone.map((point) => point.rate));
  const column = (list, key) => list.map((point) => point[key]);
  const quiet = { mode: "lines", hoverinfo: "skip" };
  const traces = [
    { ...quiet, x: column(line, "middle"), y: column(line, "low"), line: { width: 0 } },
    { ...quiet, x: column(line, "middle"), y: column(line, "high"), line: { width: 0 }, fill: "tonexty", fillcolor: "rgba(192,57,43,.12)" },
    { ...quiet, x: column(everyone, "middle"), y: column(everyone, "rate"), line: { color: GREY, width: 1.5, dash: "dot" } },
    { ...quiet, x: column(line, "middle"), y: column(line, "rate"), line: { color: RED, width: 2 } },
    {
      mode: "markers",
      hoverinfo: "none",
      cliponaxis: false,
      x: column(points, "middle"),
      y: points.map((point) => Math.min(point.rate, top)),
      customdata: points,
      marker: {
        color: RED,
        size: 9,
        line: { width: points.map((point) => (point.isPartial ? 2 : 0)) },
        opacity: points.map((point) => (point.isThin ? 0.3 : 1)),
        symbol: points.map((point) => (point.rate > top ? "triangle-up" : point.isPartial ? "circle-open" : "circle")),
      },
    },
  ];
  const months = trend.starts.at(-1) - trend.starts[0] + trend.step;
  const room = Math.max(byId("chart").clientWidth / 80, 3);
  const tick = [1, 2, 3, 6, 12, 24, 60, 120].find((length) => months / length <= room) ?? 240;
  const layout = {
    margin: { l: 46, r: 12, t: 10, b: 30 },
    showlegend: false,
    dragmode: false,
    hovermode: "x",
    hoverdistance: -1,
    xaxis: { type: "date", dtick: `M${tick}`, tick0: "2000-01-15", tickformat: tick < 12 ? "%Y-%m" : "%Y", fixedrange: true },
    yaxis: { range: [0, top], tickformat: ".1~%", fixedrange: true },
  };
  Plotly.react("chart", traces, layout, { displayModeBar: false, responsive: true });
  byId("chart-step").textContent = say(`step_${trend.step}`);
  describePoint(points.at(-1));
}

function setChart({ topic, group }) {
  if (topic !== "") byId("trend-topic").value = topic;
  byId("trend-group").value = group;
  drawChart();
}

// Setting up

byId("topic").append(...data.order.map((topic) => new Option(topicName(topic), topic)));
fillGroups(byId("group"), [...groupNames.keys()]);
for (const id of ["topic", "measure", "group", "first-month", "last-month"]) {
  byId(id).addEventListener("change", () => filterReviews());
}
byId("search").addEventListener("input", () => {
  if (byId("topic").value === "") byId("measure").value = ""; // a search looks at every review
  filterReviews();
});
byId("more").addEventListener("click", () => showMore(PAGE));
filterReviews(FIRST_PAGE);

if (data.span) {
  for (let month = data.span[1]; month >= data.span[0]; month--) {
    byId("first-month").append(new Option(monthName(month)));
    byId("last-month").append(new Option(monthName(month)));
  }
  byId("trend-topic").append(...data.order.map((topic) => new Option(topicName(topic), topic)));
  fillGroups(byId("trend-group"), [...groupNames.keys()]);
  byId("trend-topic").addEventListener("change", drawChart);
  byId("trend-group").addEventListener("change", drawChart);
  setChart(byId("trend-start").dataset);
  for (const event of ["plotly_hover", "plotly_click"]) {
    byId("chart").on(event, ({ points }) => describePoint(points[0].customdata));
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-topic]");
  if (link) (link.hash === "#trend" ? setChart : setFilters)(link.dataset);
});
