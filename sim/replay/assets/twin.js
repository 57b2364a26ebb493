// One vehicle's twin. Returns its plots over time, whose cursors the caller moves.

async function showTwin(panel, run, vehicle, clock) {
  const own = (name) => run.tables[name].filter((row) => row.vehicle === vehicle);
  const add = (title, ...content) => panel.append(element("h3", {}, title), ...content);
  const plots = [];
  const addPlot = (title, unit, data) => {
    const box = element("div", { className: "series" });
    add(title, box);
    const layout = {
      template: look.template, margin: { l: 60, r: 16, t: 20, b: 36 }, showlegend: data.length > 1,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: { title: { text: "time (s)" }, range: [0, run.duration] },
      yaxis: { title: { text: unit }, rangemode: "tozero", fixedrange: true },
    };
    plots.push(() => timePlot(box, { data, layout }, clock));
  };
  const line = (rows, column, name) =>
    ({ name, mode: "lines", x: rows.map((row) => row.time_s), y: rows.map((row) => row[column]) });

  panel.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
  const verdicts = [
    ...own("flags").map((row) => `Flagged at ${row.time_s.toFixed(1)} s for ${words(row.verdict)}${row.honest ? ", wrongly" : ""}.`),
    ...own("revocations").map((row) => `Revoked at ${row.time_s.toFixed(1)} s${row.honest ? ", wrongly" : ""}.`),
  ];
  const attacks = own("attacks");
  panel.replaceChildren(
    element("h2", {}, run.names[vehicle]),
    element("p", { className: "muted" }, [...(attacks.length ? [] : ["Never attacked."]), ...verdicts.slice(0, 5)].join(" ")));

  if (attacks.length) {
    const delays = attacks.some((row) => row.detected != null) ? ["delay", "fill", "queueing", "inference"] : [];
    const found = (row) => (row.detected == null ? (row.kind.startsWith("can.") ? "not scored" : null) : row.detected ? `yes, as ${words(row.named)}` : row.by_chance ? "no, only chance hits" : row.delay_s == null ? "no" : "late");
    add("Attacks", table(
      ["kind", "when", ...(delays.length ? ["detected", "after", "window fill", "queueing", "inference"] : [])],
      attacks.map((row) => [row.kind, `${row.start_s}–${row.end_s} s`,
        ...(delays.length ? [found(row)] : []), ...delays.map((part) => scaled(row[`${part}_s`], "s"))])));
  }
  const buses = [...Map.groupBy(own("loads"), (row) => row.bus)];
  if (buses.length) addPlot("Bus load", "load (%)", buses.map(([bus, rows]) => line(rows, "load", `bus ${bus}`)));
  for (const rows of Map.groupBy(own("signals"), (row) => row.campaign).values()) {
    addPlot(rows[0].signal, "value (DBC unit)", [line(rows, "true_value", "true"), line(rows, "bus_value", "on the bus")].reverse());
  }
  const alerts = own("alerts");
  if (alerts.length) add(`CAN alerts (${alerts.length})`, alertView(alerts.filter((row) => row.ids), clock));
  for (const row of own("accelerators")) {
    add("Accelerator", table(
      ["windows", "fine stage", "dropped", "mean queueing", "longest", "inference energy", "with idle board"],
      [[...[row.served, row.fine, row.dropped].map((count) => count.toLocaleString("en")),
        scaled(row.queueing_s / Math.max(row.served, 1), "s"), scaled(row.longest_queueing_s, "s"),
        scaled(row.inference_energy_j, "J"), scaled(row.energy_j, "J")]]));
  }
  const rounds = own("participation"), at = (time) => (time == null ? null : `${time.toFixed(1)} s`);
  if (rounds.length) {
    add("Learning rounds", table(
      ["round", "outcome", "samples", "downloaded", "trained", "uploaded", "energy"],
      rounds.map((row) => [row.round, words(row.outcome), row.samples, at(row.downloaded_s), at(row.trained_s),
        at(row.uploaded_s), scaled(row.energy_j, "J")]),
      (i) => (rounds[i].outcome === "joined" ? "" : "marked")));
  }
  return Promise.all(plots.map((draw) => draw()));
}

// The ID image of an alert's first window, and the frames around it.
function alertView(alerts, clock) {
  if (!alerts.length) return element("p", { className: "muted" }, "The can_alerts table has their details.");
  const choice = element("select", { ariaLabel: "Alert" }, ...alerts.map((row) => element("option", {},
    `${row.time_s.toFixed(3)} s: ${words(row.verdict)}, ${row.windows} windows${row.outcome === "false" ? " (false alarm)" : ""}`)));
  const image = element("canvas", { width: 48, height: 48 }), frames = element("div", { className: "frames" });
  const show = () => {
    const alert = alerts[choice.selectedIndex], pen = image.getContext("2d");
    pen.clearRect(0, 0, 48, 48);
    alert.ids.forEach((id, row) => {
      for (let digit = 0; digit < 3; digit++) pen.fillRect(16 * digit + ((id >> (8 - 4 * digit)) & 15), row, 1, 1);
    });
    frames.replaceChildren(alert.frames
      ? table(["ms", "ID", "data", "truth"],
        alert.frames.map((frame) => [frame.ms.toFixed(2), hex(frame.can_id), frame.data, frame.label]),
        (i) => (alert.frames[i].label === "normal" ? "" : "marked"))
      : table(["ID"], alert.ids.map((id) => [hex(id)])));
    requestAnimationFrame(() => { frames.scrollTop = (frames.querySelector(".marked")?.offsetTop ?? 0) - 60; });
  };
  choice.selectedIndex = Math.max(0, reached(alerts.map((row) => row.time_s), clock.time) - 1);
  choice.onchange = () => { show(); clock.seek(alerts[choice.selectedIndex].time_s); };
  show();
  const caption = element("figcaption", { className: "muted" }, "A row a frame; the ID's last three hex digits, one-hot");
  return element("div", { className: "alert" }, choice, element("figure", {}, image, caption), frames);
}
