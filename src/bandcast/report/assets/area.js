// Two maps of the chosen frequency and time, which zoom together.
page.drawers.doubt = () => {};
page.drawers.level = async (element, { lat, lon, layers, route, sensors, layout }) => {
  for (const layer of Object.values(layers)) layer.tenths = await page.unpack(layer.tenths, Int16Array);
  const [time, freq] = ["time", "freq"].map((name) => document.getElementById(name));
  const panels = [
    { element, dots: [sensors], layer: () => layers[document.querySelector("input[name=view]:checked").value] },
    { element: document.getElementById("doubt"), dots: [route, sensors], layer: doubt },
  ];

  function frame({ tenths }) {
    const first = (time.selectedIndex * freq.length + freq.selectedIndex) * lat.length * lon.length;
    return tenths.subarray(first, first + lat.length * lon.length);
  }

  // A forecast is far less sure than the present, so each gets a scale of its own.
  function doubt() {
    return { ...layers.sd, shown: [0, Math.ceil(frame(layers.sd).reduce((a, b) => Math.max(a, b), 1) / 10)] };
  }

  function heatmap(layer) {
    const [{ shown, colours, unit }, tenths] = [layer, frame(layer)];
    return {
      type: "heatmap",
      x: lon,
      y: lat,
      z: lat.map((_, y) => lon.map((_, x) => tenths[y * lon.length + x] / 10)),
      zmin: shown[0],
      zmax: shown[1],
      zsmooth: "best",
      colorscale: colours.map((colour, i) => [i / (colours.length - 1), colour]),
      showscale: false,
      hovertemplate: `<b>%{z:.1f} ${unit.replaceAll("<", "&lt;")}</b><br>%{y:.5f}, %{x:.5f}<extra></extra>`,
    };
  }

  function paint() {
    for (const { element, layer } of panels) {
      const { shown, colours, unit } = layer();
      const [low, bar, high] = element.parentElement.querySelector(".scale").children;
      low.textContent = `${shown[0]}`.replace("-", "−");
      bar.style.background = `linear-gradient(to right, ${colours})`;
      high.textContent = `${shown[1]} ${unit}`.replace("-", "−");
    }
    return Promise.all(
      panels.map(({ element, layer, dots }) => Plotly.react(element, [heatmap(layer()), ...dots], element.layout)),
    );
  }

  const span = ({ range }) => range[1] - range[0];
  const tall = Math.min(1.15, Math.max(0.4, (span(layout.yaxis) * layout.yaxis.scaleratio) / span(layout.xaxis)));
  for (const [i, panel] of panels.entries()) {
    panel.element.style.height = `${Math.round(tall * (panel.element.clientWidth - 80)) + 56}px`;
    await page.plot(panel.element, { data: [], layout: structuredClone(layout) });
    panel.element.on("plotly_relayout", (change) => {
      if (change.meta || !Object.keys(change).some((key) => /^[xy]axis/.test(key))) return;
      const { xaxis, yaxis } = panel.element.layout;
      Plotly.relayout(panels[1 - i].element, { "xaxis.range": [...xaxis.range], "yaxis.range": [...yaxis.range], meta: "linked" });
    });
  }
  await paint();
  element.closest("section").addEventListener("change", paint);
};
