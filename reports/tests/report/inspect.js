// Measures a report from outside, since the report itself allows no script.

const shown = (page, selector) =>
  [...page.querySelectorAll(selector)].filter(element => element.checkVisibility());

const box = element => element.getBoundingClientRect();

const isOutside = (inner, outer) =>
  inner.left < outer.left - 1 || inner.right > outer.right + 1 ||
  inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;

// Chromium cannot lay out for paper and run a script, so the page's rules for print are put on screen.
function applyPrintRules(page) {
  const rules = [...page.styleSheets].flatMap(sheet => [...sheet.cssRules]);
  const swap = medium => (medium === "print" ? "screen" : "print");
  for (const { media } of rules.filter(rule => rule.media)) {
    media.mediaText = media.mediaText.replace(/print|screen/g, swap);
  }
}

// The size at which an element's text appears, in pixels.
function textSize(element) {
  const size = parseFloat(getComputedStyle(element).fontSize);
  const scale = element.getScreenCTM?.();
  return scale ? size * Math.hypot(scale.a, scale.b) : size;
}

function measure(frame) {
  const page = frame.contentDocument;
  if (frame.name === "paper") applyPrintRules(page);
  else page.querySelectorAll("details").forEach(folded => (folded.open = true));

  const hasText = element => [...element.childNodes].some(node => node.nodeValue?.trim());
  const tables = shown(page, ".scroll");
  tables.forEach(table => (table.scrollLeft = table.scrollWidth));
  // Scrolled to its end, a table must show both its names and its last column.
  const hidesSomething = table => {
    const cells = [...table.querySelector("tbody tr").cells].map(box);
    const [name, last] = [cells[0], cells.at(-1)];
    return name.left < box(table).left - 1 || last.right - name.right < Math.min(last.width, 80) - 1;
  };
  const isCut = label => isOutside(box(label), box(label.closest(".panels > div > svg")));
  const drawn = figure => shown(figure, ".panels > div > svg").map(box);
  const share = figure => (Math.max(...drawn(figure).map(panel => panel.right)) - box(figure).left) / box(figure).width;
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    plots: shown(page, ".panels > div > svg").filter(plot => box(plot).height > 50).length,
    layouts: [...new Set(shown(page, "figure.plot").map(figure => shown(figure, ".panels").length))],
    narrowest_plot: Math.min(...shown(page, "figure.plot:not([id*=confusion])").map(share)),
    smallest_text: Math.min(...shown(page, "body *").filter(hasText).map(textSize)),
    cut_labels: shown(page, ".panels text").filter(isCut).map(label => encodeURI(label.textContent)),
    scrolling_tables: tables.filter(table => table.scrollWidth > table.clientWidth + 1).length,
    tables_that_hide: tables.filter(hidesSomething).length,
    hidden_figures: page.querySelectorAll("figure").length - shown(page, "figure").length,
    injected: page.querySelectorAll("script, img").length,
    seconds: [...page.querySelectorAll("audio")].map(player => player.duration),
    title: page.title.length,
  };
}

// Where the charts' labels lie in the window, as left, top, right and bottom.
function labelBoxes(page) {
  const boxes = shown(page, ".panels text").map(box).filter(label => label.bottom < innerHeight);
  return boxes.map(({ left, top, right, bottom }) => [left, top, right, bottom].map(Math.round));
}

function answer(result) {
  document.documentElement.dataset.result = "RESULT" + btoa(JSON.stringify(result)) + "RESULT";
}
