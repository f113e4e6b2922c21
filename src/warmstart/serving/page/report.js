// The view of how the site is doing. Every plot has a summary, and a table of its numbers.

import { address, go } from "./address.js";
import { get, orRefusal } from "./api.js";
import { $, card, counted, element, note, number, replace, table } from "./dom.js";
import { countPlot, eventPlot, intervalPlot, sharePlot } from "./plots.js";

const METRICS = { click_through: "Click-through", conversion: "Conversion" };
const UNITS = Object.entries({ day: 86400, hour: 3600, minute: 60 });
const NONE = "–";
const EMPTY = {
  events: "There are no interactions in this period. Send them to POST /events.",
  answers: "There are no answers in this period. Call POST /recommend from your site, since previews do not count.",
  lift: "Lift needs answers both in and outside a holdout. Serve with --holdout 0.05, and name the user in each query.",
  refits: "There has been no refit yet. Keep sending events: the service refits by itself, unless it has --refit off.",
};

const formatter = (options) => new Intl.NumberFormat("en", { style: "percent", ...options }).format;
const orNone = (format) => (value) => (value === null ? NONE : format(value));
const percent = orNone(formatter({ minimumFractionDigits: 1 }));
const signed = orNone(formatter({ maximumFractionDigits: 1, signDisplay: "exceptZero" }));
const clock = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZone: "UTC" };
const moment = (time) => new Date(time).toLocaleString("en", clock);
const total = (rows, count) => rows.reduce((sum, row) => sum + count(row), 0);
const numbers = (...parts) => element("details", {}, element("summary", {}, "Show the numbers"), table(...parts));

function bucketInWords(seconds) {
  const [unit, length] = UNITS.find(([, each]) => seconds >= each);
  return counted(seconds / length, unit);
}

function eventsCard({ timeline, bucket_seconds: seconds }) {
  const [title, sum] = ["Events", total(timeline, (row) => row.events)];
  if (!sum) return card(title, note(EMPTY.events));
  const points = timeline.map(({ time, events }) => ({ time: moment(time), value: events, text: number(events) }));
  const peak = points.reduce((best, point) => (point.value > best.value ? point : best));
  const summary = `${counted(sum, "interaction")} in all, with a peak of ${peak.text} at ${peak.time}.`;
  return card(
    title,
    note(`${summary} Each bar covers ${bucketInWords(seconds)}.`),
    countPlot(`Events over time: ${summary}`, points),
    numbers(title, ["From", "Interactions"], points.map(({ time, text }) => [time, text])),
  );
}

function fallbackCard({ timeline }) {
  const [title, served] = ["Fallback share", (row) => row.answers - row.holdout];
  const sum = total(timeline, served);
  if (!sum) return card(title, note(EMPTY.answers));
  const share = (row) => (served(row) ? row.fallback / served(row) : null);
  const points = timeline.map((row) => ({ time: moment(row.time), value: share(row), text: percent(share(row)) }));
  const overall = percent(total(timeline, (row) => row.fallback) / sum);
  const summary = `${overall} of ${counted(sum, "answer")} outside the holdout were only the trending or popular list.`;
  const rows = timeline.map((row, at) => [points[at].time, number(served(row)), number(row.fallback), points[at].text]);
  return card(
    title,
    note(summary),
    sharePlot(`Fallback share over time: ${summary}`, points),
    numbers(title, ["From", "Answers", "Fallbacks", "Share"], rows),
  );
}

function liftCard({ lift }) {
  const title = "Lift over the holdout";
  if (!lift.length) return card(title, note(EMPTY.lift));
  const rows = lift.map((row) => ({
    ...row,
    name: `${METRICS[row.metric]}, ${row.people}`,
    value: row.lift,
    text: signed(row.lift),
    interval: row.low === null ? "too few to tell" : `${signed(row.low)} to ${signed(row.high)}`,
  }));
  const summary = rows.map(({ name, text, interval }) => `${name}: ${text} (${interval}).`).join(" ");
  const header = ["Rate", "Lift", "95% interval", "Model", "Holdout", "Users", "Holdout users"];
  const cells = (row) => [
    ...[row.name, row.text, row.interval],
    ...[percent(row.rate), percent(row.holdout_rate), number(row.users), number(row.holdout_users)],
  ];
  return card(
    title,
    note("A line is the 95% interval, and is inconclusive if it crosses zero. A hollow dot has too little data."),
    intervalPlot(`${title}. ${summary}`, rows, signed),
    numbers(title, header, rows.map(cells)),
  );
}

function refitsCard({ refits }) {
  const title = "Refits";
  if (!refits.length) return card(title, note(EMPTY.refits));
  const heading = (refit) => `Refit ${refit.number}: ${refit.verdict}`;
  const events = refits.map((each) => ({ kind: each.verdict, time: Date.parse(each.started), text: heading(each) }));
  const entry = (refit) => {
    const models = `from model ${refit.old_model}${refit.new_model ? ` to ${refit.new_model}` : ""}`;
    const when = note(`Started ${moment(refit.started)}, ${models}.`);
    return element("li", {}, element("strong", {}, heading(refit)), element("p", {}, refit.cause), when);
  };
  return card(
    title,
    note("These are the latest refits, whatever the period."),
    eventPlot(`${counted(refits.length, "refit")} over time, by verdict. They are listed below.`, events, moment),
    element("ul", { class: "refits scroll", tabindex: 0, "aria-label": "Each refit" }, ...refits.map(entry)),
  );
}

function ratesCard({ groups }) {
  const title = "Click-through and conversion";
  if (!groups.length) return card(title, note(EMPTY.answers));
  const header = ["Model", "Basis", "People", "Holdout", "Answers", ...Object.values(METRICS)];
  const cells = (row) => [
    ...[row.model_id, row.basis || NONE, row.newcomer ? "newcomers" : "others", row.holdout ? "yes" : "no"],
    ...[number(row.answers), percent(row.click_through), percent(row.conversion)],
  ];
  const hint = "Nothing has been clicked yet. Send each answer's request_id with the interactions that it leads to.";
  const remark = total(groups, (row) => row.clicked) ? "A rate is a share of the answers." : hint;
  return card(title, note(remark), table(title, header, groups.map(cells)));
}

function prepare(days) {
  const isOffered = [...$("#days").options].some(({ value }) => value === days);
  if (!isOffered) $("#days").append(element("option", { value: days }, `${days} days`));
  $("#days").value = days;
}

async function load(days) {
  const found = await get("report", days && { days }).catch(orRefusal);
  return (output) => {
    const cards = [eventsCard, fallbackCard, liftCard, refitsCard, ratesCard];
    replace(output, found.refusal ? [note(found.refusal)] : cards.map((make) => make(found)));
    return { summary: found.refusal ?? `The report since ${moment(found.since)} UTC is shown.` };
  };
}

$("#days").onchange = $("#update").onclick = () => go(address("report", $("#days").value));

export const report = { prepare, load };
