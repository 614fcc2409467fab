// Each kernel's mean time, ranked by variant, by single each value, and by device.

const RANKS_SHOWN = 8;

function drawKernels(jobs) {
  return jobs.flatMap(({ name, each = [], kernels = [] }) =>
    groupBy(kernels.filter((k) => k.timed), (k) => k.name).map(([kernel, times]) => {
      const launches = sum(kernels.filter((k) => k.name === kernel).map((k) => k.launches));
      const timed = sum(times.map((k) => k.timed));
      const rank = (title, labelOf) => ranking(`${name} ${kernel} ${title}`, title, groupBy(times, labelOf));
      const setting = (k, i) => `${each[i]}=${k.values[i]}`;
      const devices = groupBy(times, (k) => k.device);
      // Variants are compared on one device at a time: a slow device would make a good one look bad.
      const variants = each.length ? devices.map(([device, own]) =>
        ranking(`${name} ${kernel} ${device}`, devices.length > 1 ? `On ${device}` : `By ${each.join(" and ")}`,
          groupBy(own, (k) => each.map((_, i) => setting(k, i)).join(", ")))) : [];
      return el("div.kernel",
        el("h3", `${name}: ${kernel} `, el("span.soft", count(launches, "launch", "launches"), timed < launches && `, ${number(timed)} timed`)),
        variants,
        each.length > 1 && fold(`${name} ${kernel}`, false, el("span.soft", "By single values"),
          each.map((key, i) => rank(`By ${key}`, (k) => setting(k, i)))),
        (devices.length > 1 || !each.length) && rank("By device", (k) => k.device));
    }));
}

function ranking(key, title, groups) {
  const rows = groups
    .map(([label, times]) => ({ label, mean: sum(times.map((k) => k.timed_seconds)) / sum(times.map((k) => k.timed)) }))
    .sort((a, b) => a.mean - b.mean);
  const best = rows[0].mean, worst = rows.at(-1).mean;
  const table = (some) => el("div.ranking", some.map((row) => {
    const wins = row === rows[0] && rows.length > 1;
    return [
      el(wins ? "b" : "span", row.label),
      meter([wins ? "fastest" : "kernels", row.mean / worst]),
      el("span.end", duration(row.mean)),
      wins ? el("b.end", "fastest") : el("span.soft.end", rows.length > 1 && best > 0 && `× ${(row.mean / best).toFixed(2)}`),
    ];
  }));
  const rest = rows.slice(RANKS_SHOWN);
  return [el("div.soft", title), table(rows.slice(0, RANKS_SHOWN)),
    rest.length && fold(key, false, el("span.soft", `${rest.length} slower`), table(rest))];
}
