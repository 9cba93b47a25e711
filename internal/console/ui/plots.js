import { h } from "./dom.js";
import { count } from "./format.js";

const windowSeconds = 120;
const shortestSeconds = 20;

/** Returns a function that takes a table's progress as it is now, and draws all that it has been given. */
export function progressPlots() {
  let samples = [];
  let previous;
  let rate = { perSecond: 0, until: 0 };
  return (progress) => {
    const now = Date.now() / 1000;
    if (progress) {
      // Rows arrive a commit at a time, so a rate holds until the next commit is overdue.
      if (previous && progress.last_commit_at !== previous.last_commit_at) {
        const gap = Math.max((Date.parse(progress.last_commit_at) - Date.parse(previous.last_commit_at)) / 1000 || 1, 0.1);
        rate = { perSecond: Math.max(progress.rows - previous.rows, 0) / gap, until: now + Math.min(gap, 60) * 2 + 1 };
      }
      previous = progress;
      samples = [...samples.filter(({ at }) => at > now - windowSeconds), { at: now, lag: progress.lag, rate: now < rate.until ? rate.perSecond : 0 }];
    }
    return h(".halves", plot("Rows added per second", samples, "rate", now), plot("Lag in offsets", samples, "lag", now));
  };
}

function plot(title, samples, key, now) {
  const span = Math.max(now - (samples[0]?.at ?? now), shortestSeconds);
  const peak = Math.max(0, ...samples.map((sample) => sample[key]));
  const points = samples.map((sample) => [100 - ((now - sample.at) / span) * 100, 100 - (sample[key] / (peak || 1)) * 95].map((n) => n.toFixed(1)));
  const round = (n) => count(n < 10 ? +n.toFixed(1) : Math.round(n));
  return h("figure.plot",
    h("figcaption.row", h("h3.grow", title), h("strong", samples.length ? round(samples.at(-1)[key]) : "–")),
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, points.length > 0 && [
      h("polygon", { points: [[points[0][0], 100], ...points, [points.at(-1)[0], 100]].join(" ") }),
      h("polyline", { points: points.join(" ") }),
    ]),
    h(".row", h("small.grow", `last ${Math.round(span)} s`), h("small", `peak ${round(peak)}`)));
}
