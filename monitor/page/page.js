// Every name and message comes from the job's data, so it only ever becomes a text node or an attribute's value.

const byId = id => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(child => child != null));
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = new Intl.NumberFormat("en").format;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const percent = share => `${Math.round(100 * share)}%`;
const perSecond = rate => `${short(Math.round(10 * rate) / 10)}/s`;
const clock = time => new Date(time).toLocaleTimeString("en-GB");

function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 60) return `${short(seconds)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function bar(...parts) {
  return html("div", { class: "bar" }, parts.map(([kind, share]) => {
    const part = html("i", { class: kind });
    part.style.width = percent(share);
    return part;
  }));
}

function showFigures(job) {
  const last = job.recentCheckpoints.at(-1);
  const figures = [
    ["Read", short(job.read.total), perSecond(job.read.rate)],
    ["Written", short(job.written.total), perSecond(job.written.rate)],
    job.lagSeconds != null ? ["Lag", duration(job.lagSeconds), "behind the source"] : ["Time left", duration(job.secondsLeft), "at this rate"],
    ["Rejected", whole(job.rejected), job.stages.some(stage => stage.deadLetters) ? "to dead letters" : "rows skipped"],
    ["Checkpoint", last ? whole(last.number) : "–", `${whole(job.retries)} retries`],
  ];
  byId("figures").replaceChildren(...figures.map(([name, value, note]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value, html("small", {}, note)))));
}

function card(stage, holds) {
  const counters = [
    ...Object.entries(stage.hitRates).map(([name, rate]) => `${name} hit rate ${(100 * rate).toFixed(1)}%`),
    ...Object.entries(stage.counters).filter(([, count]) => count > 0).map(([name, count]) => `${name} ${short(count)}`),
  ];
  return html("div", { class: holds ? "stage holds" : "stage" },
    html("div", { class: "title" }, html("b", {}, stage.plugin), `${stage.deadLetters ? "dead letters" : stage.role} ×${stage.workers}`),
    html("div", { title: stage.target ?? "" }, stage.target),
    bar(["busy", stage.busy], ["blocked", stage.blocked]),
    html("div", {}, `${percent(stage.busy)} busy`, stage.role === "sink" ? null : `, ${percent(stage.blocked)} blocked`),
    counters.map(text => html("div", { title: text }, text.replaceAll("_", " "))));
}

// A stage stands one column after the last of its inputs. Sinks share the last, with dead letters below.
function columnsOf(stages) {
  const named = new Map(stages.map(stage => [stage.name, stage])), columns = new Map();
  const depth = stage => {
    if (!columns.has(stage)) columns.set(stage, 1 + Math.max(0, ...stage.inputs.map(edge => depth(named.get(edge.from)))));
    return columns.get(stage);
  };
  const last = 1 + Math.max(...stages.filter(stage => stage.role !== "sink").map(depth));
  return stage => stage.role === "sink" ? last : depth(stage);
}

function showGraph(job) {
  const graph = byId("graph"), cards = new Map(), cells = new Map(), columnOf = columnsOf(job.stages);
  for (const stage of job.stages) {
    const area = `${stage.deadLetters ? 2 : 1} / ${columnOf(stage)}`;
    if (!cells.has(area)) cells.set(area, html("div", { class: "column" }));
    cards.set(stage.name, card(stage, stage.name === job.bottleneck?.stage));
    cells.get(area).style.gridArea = area;
    cells.get(area).append(cards.get(stage.name));
  }
  graph.replaceChildren(...cells.values());

  const origin = graph.getBoundingClientRect(), lines = [], labels = [];
  const box = name => {
    const { x, y, width, height } = cards.get(name).getBoundingClientRect();
    return new DOMRect(x - origin.x, y - origin.y, width, height);
  };
  for (const stage of job.stages) {
    for (const edge of stage.inputs.filter(edge => !stage.deadLetters || edge.rows > 0)) {
      const from = box(edge.from), to = box(stage.name), y0 = from.y + from.height / 2, y1 = to.y + to.height / 2;
      const middle = (from.right + to.x) / 2, centre = from.x + from.width / 2;
      let path = `M${from.right},${y0} C${middle},${y0} ${middle},${y1} ${to.x},${y1}`, label = [middle, (y0 + y1) / 2 - 7];
      if (stage.deadLetters && from.right < to.x) {
        [path, label] = [`M${centre},${from.bottom} V${y1 - 16} q0,16 16,16 H${to.x}`, [centre + 48, y1 - 7]];
      } else if (stage.deadLetters) {
        [path, label] = [`M${from.x},${from.bottom - 14} h-18 V${y1} H${to.x}`, [from.x - 48, to.y]];
      }
      lines.push(svg("path", { d: path, class: stage.deadLetters ? "letters" : edge.rate > 0 ? "flowing" : "" }));
      labels.push(svg("text", { x: label[0], y: label[1] }, perSecond(edge.rate)));
    }
  }
  graph.append(svg("svg", {}, lines, labels));

  const held = job.bottleneck;
  byId("bottleneck").className = held ? "notice holds" : "notice";
  byId("bottleneck").replaceChildren(...held
    ? [html("b", {}, `Held back by ${held.stage}`), ` for ${percent(held.share)} of the time: ${held.advice}.`]
    : ["Nothing holds the job back: it mostly waits for input."]);
}

function showChart(id, history, series, format, absent) {
  const values = series.flatMap(([, key]) => history.map(point => point[key])).filter(value => value != null);
  if (history.length < 2 || values.length === 0) {
    byId(id).replaceChildren(html("p", { class: "empty" }, history.length < 2 ? "Measuring…" : absent));
    return;
  }
  const left = 58, top = 6, right = byId(id).clientWidth, bottom = 120;
  const peak = Math.max(1, ...values), step = 10 ** Math.floor(Math.log10(peak)) / 2, most = step * Math.ceil(peak / step);
  const start = Date.parse(history[0].time), end = Date.parse(history.at(-1).time);
  const x = point => left + (right - left) * (Date.parse(point.time) - start) / (end - start);
  const y = value => bottom - (bottom - top) * value / most;
  const grid = [0, most / 2, most].flatMap(value => [
    svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value ? format(value) : "0"),
  ]);
  const curves = series.flatMap(([kind, key]) => {
    const known = history.filter(point => point[key] != null), points = known.map(point => `${x(point)},${y(point[key])}`).join(" ");
    return [svg("polygon", { class: kind, points: `${x(known[0])},${bottom} ${points} ${x(known.at(-1))},${bottom}` }), svg("polyline", { class: kind, points })];
  });
  byId(id).replaceChildren(svg("svg", { role: "img", "aria-label": id }, grid, curves,
    svg("text", { x: left, y: bottom + 17 }, clock(start)), svg("text", { x: right, y: bottom + 17, "text-anchor": "end" }, clock(end))));
}

// Each column is [heading, class, cell of a row].
function showTable(id, rows, columns, empty) {
  const mostRows = 200;
  byId(id).replaceChildren(rows.length === 0 ? html("p", { class: "empty" }, empty) : html("div", {},
    html("table", {},
      html("tr", {}, columns.map(([heading, kind]) => html("th", { class: kind }, heading))),
      rows.slice(0, mostRows).map(row => html("tr", {}, columns.map(([, kind, cell]) => html("td", { class: kind }, cell(row)))))),
    rows.length > mostRows ? html("p", { class: "empty" }, `${whole(rows.length - mostRows)} more are in the JSON status.`) : null));
}

function showTables(job) {
  const tables = job.stages.flatMap(stage => stage.tables
    .filter(table => stage.role !== "transform" || table.rejected > 0)
    .map(table => ({ stage, ...table }))
    .sort((a, b) => (b.rate > 0) - (a.rate > 0)));
  const underWay = table => table.estimate > table.total;
  showTable("tables", tables, [
    ["Stage", "muted", table => table.stage.name],
    ["Table", "text", table => table.name],
    ["Rows", "number", table => whole(table.total)],
    ["Rate", "number", table => perSecond(table.rate)],
    ["Rejected", "number", table => whole(table.rejected)],
    ...tables.some(underWay) ? [
      ["Progress", "", table => underWay(table) ? bar(["read", table.total / table.estimate]) : null],
      ["Time left", "number", table => duration(table.secondsLeft)],
    ] : [],
    ["Lag", "number", table => duration(table.stage.lagSeconds)],
  ], "No table is known yet.");
  showTable("checkpoints", job.recentCheckpoints.slice(-5).reverse(), [
    ["Number", "", checkpoint => whole(checkpoint.number)],
    ["Ended", "", checkpoint => clock(checkpoint.time)],
    ["Rows", "number", checkpoint => whole(checkpoint.rows)],
    ["Took", "number", checkpoint => duration(checkpoint.seconds)],
  ], "None yet.");
  showTable("warnings", job.warnings.toReversed(), [
    ["Time", "muted", warning => clock(warning.time)],
    ["Message", "text", warning => (warning.plugin ? `${warning.plugin}: ` : "") + warning.message],
  ], "None.");
}

function showPhase(phase, reason) {
  byId("phase").textContent = phase;
  byId("phase").className = `phase ${phase}`;
  byId("reason").textContent = reason ?? "";
  byId("reason").hidden = !reason;
}

function show(job) {
  document.title = `${job.name} · Nexus`;
  byId("name").textContent = job.name;
  byId("since").textContent = `${job.streaming ? "streaming" : "batch"}, for ${duration(Math.ceil(job.seconds))}`;
  showPhase(job.phase, job.reason);
  showFigures(job);
  showGraph(job);
  showChart("throughput", job.history, [["read", "read"], ["written", "written"]], short);
  showChart("lag", job.history, [["lag", "lagSeconds"]], duration, "No source of this job follows a stream of events.");
  showTables(job);
}

async function refresh() {
  const job = await fetch("status").then(response => response.json()).catch(() => null);
  setTimeout(refresh, 1000);
  document.querySelector("main").classList.toggle("gone", !job);
  if (!job) {
    showPhase("gone", "The job does not answer; it may have ended. This is the last that it said.");
  } else if (getSelection().isCollapsed) { // or the text that somebody is copying would go
    show(job);
  }
}

refresh();
