// Ask for a frame, show it, and ask for the next. A slow browser skips frames and never falls behind.
(async () => {
  const waterfall = document.getElementById("waterfall");
  let [version, pressed, whole, request] = [-1, false];
  for (const input of document.querySelectorAll("input[name=show]"))
    input.addEventListener("change", () => ((version = -1), request.abort("switched")));
  // A new picture would end a drag, or come between two clicks.
  let release;
  waterfall.addEventListener("pointerdown", () => (clearTimeout(release), (pressed = true)), true);
  for (const type of ["pointerup", "pointercancel"])
    addEventListener(type, () => (release = setTimeout(() => (pressed = false), 400)), true);

  function write({ status, text, lists }) {
    document.body.dataset.status = status;
    for (const [name, words] of Object.entries(text)) {
      const element = document.querySelector(`[data-text=${name}]`);
      if (element.textContent !== words) element.textContent = words;
    }
    for (const [name, rows] of Object.entries(lists)) {
      const list = document.querySelector(`[data-list=${name}]`);
      const template = list.firstElementChild;
      while (list.children.length - 1 > rows.length) list.lastElementChild.remove();
      while (list.children.length - 1 < rows.length) list.append(template.content.cloneNode(true));
      rows.forEach((row, i) =>
        list.children[i + 1].querySelectorAll("[data-cell]").forEach((cell, j) => {
          if (cell.textContent !== row[j]) cell.textContent = row[j];
        }),
      );
    }
  }

  async function draw(figure) {
    const [range, shown] = [[...figure.xaxis.range], waterfall.layout?.xaxis.range];
    if (`${range}` === `${whole}` && shown) figure.xaxis.range = [...shown];
    whole = range;
    await page.drawers.waterfall(waterfall, figure);
    // Plotly would take the zoom that was carried over for the view to go back to.
    waterfall._fullLayout.xaxis._rangeInitial0 = whole[0];
    waterfall._fullLayout.xaxis._rangeInitial1 = whole[1];
  }

  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  for (;;) {
    let frame;
    const [asked, show] = [version, document.querySelector("input[name=show]:checked").value];
    request = new AbortController();
    const patience = setTimeout(() => request.abort(), 10000);
    try {
      frame = await (await fetch(`frame.json?after=${asked}&show=${show}`, { signal: request.signal })).json();
    } catch {
      if (request.signal.reason === "switched") continue;
      const alarm = "bandcast does not answer: it has stopped, or the connection dropped. Trying again.";
      write({ status: "unreachable", text: { status: "offline", alarm }, lists: {} });
      version = -1;
      await pause(1000);
      continue;
    } finally {
      clearTimeout(patience);
    }
    write(frame);
    if (pressed) {
      await pause(100);
      continue;
    }
    version = frame.version;
    if (frame.figure) await draw(frame.figure);
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))); // waits while the tab is hidden
    document.body.dataset.sweeps = frame.sweeps;
  }
})();
