// A browser that is given more cells than pixels skips some, and with them short bursts. So Plotly gets
// exactly one value a pixel, the greatest of the cells in it, worked out again for every zoom.
page.drawers.waterfall = async (element, figure) => {
  const columns = await page.unpack(figure.columns, Float64Array);
  const panels = [{ part: "past", axis: "yaxis", rows: await page.unpack(figure.rows, Float64Array) }];
  if (figure.ahead)
    panels.push({ part: "ahead", axis: "yaxis2", rows: await page.unpack(figure.ahead.rows, Float64Array) });
  for (const layer of Object.values(figure.views).flatMap(Object.values))
    layer.cells = await page.unpack(layer.cells, Uint8Array);
  const section = element.closest("section");
  const onTimeAxis = (value) => (figure.dated ? date(value) : value);
  let view = "level";
  let painted;

  function date(ms) {
    const tenths = Math.round(ms * 10);
    const whole = Math.floor(tenths / 10);
    return new Date(whole).toISOString().slice(0, -1).replace("T", " ") + (tenths - whole * 10);
  }

  // The pixels that each cell covers: at least one if it is in view, and none of a gap's.
  function cover(edges, axis, most = Infinity) {
    const [low, high] = axis.range.map(axis.r2l).sort((a, b) => a - b);
    // A page that is zoomed out has fewer real pixels, and its edges fall between them.
    const real = Math.round(axis._length * (devicePixelRatio < 1 ? devicePixelRatio / 2 : 1));
    const pixels = Math.max(1, Math.min(real, most));
    const step = (high - low) / pixels;
    const spans = [];
    for (let cell = 0; 2 * cell < edges.length; cell++) {
      const [from, to] = [(edges[2 * cell] - low) / step, (edges[2 * cell + 1] - low) / step];
      if (to <= 1e-3 || from >= pixels - 1e-3) continue;
      const thin = Math.round(from) === Math.round(to);
      const first = Math.min(pixels - 1, Math.max(0, thin ? Math.floor((from + to) / 2) : Math.round(from)));
      spans.push([cell, first, Math.min(pixels, Math.max(first + 1, Math.round(to)))]);
    }
    return { spans, pixels, step, start: low + step / 2 };
  }

  function pool(layer, down, across) {
    const width = columns.length / 2;
    const picture = Array.from({ length: down.pixels }, () => new Uint8Array(across.pixels));
    const line = new Uint8Array(across.pixels);
    for (const [row, top, bottom] of down.spans) {
      line.fill(0);
      for (const span of across.spans) {
        const code = layer.cells[row * width + span[0]];
        for (let x = span[1]; x < span[2]; x++) if (code > line[x]) line[x] = code;
      }
      for (const target of picture.slice(top, bottom))
        for (let x = 0; x < line.length; x++) if (line[x] > target[x]) target[x] = line[x];
    }
    const values = Array.from({ length: 256 }, (_, code) => (code ? layer.least + (code - 1) * layer.step : NaN));
    return picture.map((codes) => {
      const levels = new Float32Array(codes.length);
      for (let x = 0; x < codes.length; x++) levels[x] = values[codes[x]];
      return levels;
    });
  }

  function heatmap({ part, axis, rows }, across) {
    const layer = figure.views[view][part];
    const down = cover(rows, element._fullLayout[axis], figure.mostRows?.[part]);
    const past = part === "past";
    const time = !past ? "in %{y:.3~r} s" : figure.dated ? "%{y|%Y-%m-%d %H:%M:%S}" : "%{y:.6~r} s";
    return {
      type: "heatmap",
      z: pool(layer, down, across),
      x0: across.start,
      dx: across.step,
      y0: past ? onTimeAxis(down.start) : down.start,
      dy: down.step,
      yaxis: past ? "y" : "y2",
      zmin: layer.shown[0],
      zmax: layer.shown[1],
      colorscale: layer.colours.map((colour, i) => [i / (layer.colours.length - 1), colour]),
      showscale: false,
      hoverongaps: false,
      hovertemplate: `<b>%{z:.1f}${layer.unit.replaceAll("<", "&lt;")}</b> ${layer.label}<br>%{x} ${figure.xUnit}<br>${time}<extra></extra>`,
    };
  }

  // Numbers under the recommended channels, nudged apart where they would overlap.
  function badges() {
    const axis = element._fullLayout.xaxis;
    const all = figure.picks
      .map(([low, high], index) => ({ rank: index + 1, x: (low + high) / 2, at: axis.l2p((low + high) / 2) }))
      .filter(({ at }) => at >= 0 && at <= axis._length)
      .sort((a, b) => a.at - b.at);
    all.forEach((badge, i) => (badge.to = Math.max(badge.at, i ? all[i - 1].to + 22 : 0)));
    all.forEach((badge, i) => (badge.to = Math.min(badge.to, axis._length - 22 * (all.length - 1 - i))));
    return all.map(({ rank, x, at, to }) => ({
      text: `<b>${rank}</b>`,
      x, y: 0, yref: "paper", ax: to - at, ay: 19, width: 15, height: 15,
      arrowhead: 0, arrowwidth: 1.5, arrowcolor: figure.pickColour, bgcolor: figure.pickColour,
      font: { color: "white" },
    }));
  }

  function legend() {
    const { past, ahead } = figure.views[view];
    const layers = ahead && ahead.unit !== past.unit ? [past, ahead] : [past];
    section.querySelectorAll(".scale").forEach((scale, i) => {
      scale.hidden = !layers[i];
      if (!layers[i]) return;
      const { shown, unit, colours, label } = layers[i];
      scale.children[0].textContent = `${label} ${shown[0]}`.replace("-", "−");
      scale.children[1].style.background = `linear-gradient(to right, ${colours})`;
      scale.children[2].textContent = `${shown[1]}${unit}`.replace("-", "−");
    });
  }

  async function paint() {
    const { xaxis, yaxis } = element._fullLayout;
    const wanted = JSON.stringify([view, devicePixelRatio, xaxis.range, yaxis.range, xaxis._length, yaxis._length]);
    if (wanted === painted) return;
    painted = wanted;
    const across = cover(columns, xaxis);
    legend();
    await Plotly.react(
      element,
      [...panels.map((panel) => heatmap(panel, across)), ...(figure.overlays ?? [])],
      { ...element.layout, annotations: badges() },
    );
  }

  // The panels start and end on whole pixels, or the browser would blend neighbouring rows.
  const [pastPx, aheadPx, seamPx] = [figure.pastPx, figure.ahead ? 84 : 0, figure.ahead ? 4 : 0];
  const plotPx = pastPx + seamPx + aheadPx;
  const topPx = figure.xaxis.visible ? 46 : 28;
  const layout = {
    height: plotPx + topPx + 32,
    margin: { t: topPx, b: 32, autoexpand: false },
    plot_bgcolor: "#d9dde5",
    xaxis: { ...figure.xaxis, side: "top", showgrid: false },
    yaxis: {
      type: figure.dated ? "date" : "linear",
      range: figure.yRange.map(onTimeAxis),
      domain: [1 - pastPx / plotPx, 1],
      visible: panels[0].rows.length > 2,
      ticklabelstandoff: 2,
      ticklabeloverflow: "hide past domain",
      ticksuffix: figure.dated ? "" : " s",
      showgrid: false,
      tickformatstops: figure.dated ? [
        { dtickrange: [null, 999], value: "%S.%L\n%H:%M" },
        { dtickrange: [1000, 59999], value: "%H:%M:%S\n%b %-d" },
        { dtickrange: [60000, 7199999], value: "%H:%M\n%b %-d" },
        { dtickrange: [7200000, 86399999], value: "%b %-d<br>%H:%M" },
        { dtickrange: [86400000, null], value: "%b %-d\n%Y" },
      ] : [],
    },
    shapes: figure.picks.map(([x0, x1]) => ({
      type: "rect", x0, x1, yref: "paper", y0: 0, y1: aheadPx / plotPx,
      line: { color: "#34d399", width: 1 }, fillcolor: "rgba(52,211,153,0.14)",
    })),
  };
  if (figure.ahead) {
    const end = panels[1].rows.at(-1);
    layout.yaxis2 = {
      range: [end, 0],
      domain: [0, aheadPx / plotPx],
      fixedrange: true,
      showgrid: false,
      tickvals: [end / 2, end],
      ticktext: ["forecast", `+${figure.ahead.end.replace(" days", " d")}`],
      ticks: "",
      ticklabelstandoff: 4,
    };
  }
  element.style.height = `${layout.height}px`;
  await page.plot(element, { data: panels.map((_, i) => ({ type: "heatmap", yaxis: i ? "y2" : "y" })), layout });
  await paint();
  element.on("plotly_relayout", paint);

  for (const input of section.querySelectorAll("input[name=view]"))
    input.addEventListener("change", () => ((view = input.value), paint()));
  section.querySelectorAll("button.stretch").forEach((button, i) => {
    const { axis, range } = figure.stretches[i];
    const ends = axis === "yaxis" ? range.map(onTimeAxis) : range;
    button.addEventListener("click", () => Plotly.relayout(element, { [`${axis}.range`]: [...ends] }));
  });
};
