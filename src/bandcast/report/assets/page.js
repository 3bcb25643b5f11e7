"use strict";
// What every report shares: draw the figures, and keep those over frequency zoomed alike.
const page = {
  data: JSON.parse(document.getElementById("page-data").textContent),
  drawers: {},
  linked: [],

  async unpack(text, Type) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Type(await new Response(stream).arrayBuffer());
  },

  async plot(element, { data, layout }) {
    // On a touch screen a drag must scroll the page until the reader picks a tool.
    const touch = matchMedia("(pointer: coarse)").matches;
    const zooms = !layout.xaxis?.fixedrange;
    await Plotly.newPlot(
      element,
      data,
      { template: { layout: page.data.theme }, dragmode: touch ? false : "zoom", ...layout },
      {
        responsive: true,
        displaylogo: false,
        showTips: false,
        doubleClick: "reset",
        displayModeBar: zooms && (touch || "hover"),
        modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
      },
    );
    if (!("linked" in element.dataset)) return;
    page.linked.push(element);
    element.on("plotly_relayout", (change) => {
      if (change.meta || !Object.keys(change).some((key) => key.startsWith("xaxis"))) return;
      // `meta` marks a zoom that was passed on, so that it does not echo back.
      for (const other of page.linked.filter((other) => other !== element))
        Plotly.relayout(other, { "xaxis.range": [...element.layout.xaxis.range], meta: "linked" });
    });
  },
};

addEventListener("DOMContentLoaded", async () => {
  for (const element of document.querySelectorAll(".figure")) {
    await (page.drawers[element.id] ?? page.plot)(element, page.data.figures[element.id]);
    await new Promise((resolve) => setTimeout(resolve)); // paint each figure as it is ready
  }
  document.body.dataset.drawn = "";
});
