// Finding things across the shadow roots that Bokeh puts around every part of a page.

function pageAround(node) {
  while (node && !node.classList?.contains("page")) node = node.parentNode ?? node.host
  return node
}

function childrenOf(node) {
  return [...(node.shadowRoot ?? node).childNodes]
}

function* within(node) {
  yield node
  for (const child of childrenOf(node)) yield* within(child)
}

function plotsWithin(node) {
  const nodes = new Set(within(node))
  return [...Bokeh.index.all_views()].filter((view) => view.model.type === "Figure" && nodes.has(view.el))
}

async function frames(count) {
  while (count--) await new Promise(requestAnimationFrame)
}
