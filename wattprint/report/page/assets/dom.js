// Building elements. Strings only ever become text nodes, so users' names stay text.

/** Builds an element from a tag with classes, any attributes, and children, as in
 * el("p.note", {title: "..."}, "text"). An attribute that starts with "on" is a listener. */
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
      else if (value != null) node.setAttribute(key, value);
    }
  }
  return fill(node, ...children);
}

/** Replaces a node's children. Arrays are flattened, and null and false are left out. */
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

/** Wraps a user's text, so that it cannot turn the writing direction of what surrounds it. */
function named(text) {
  return el("bdi.name", { title: text.length > 24 ? text : null }, text);
}

function button(label, onclick, attributes = {}) {
  return el("button", { type: "button", onclick, ...attributes }, label);
}

function swatch(colour) {
  return el("i.swatch", { style: `background:${colour}` });
}

function bar(share, colour) {
  const width = (100 * Math.min(Math.max(share || 0, 0), 1)).toFixed(1);
  return el("span.bar", el("i", { style: `width:${width}%;background:${colour}` }));
}

function section(id, title, ...children) {
  return el("section", { id }, el("h2", title), ...children);
}

function note(...children) {
  return el("p.note", ...children);
}

/** Returns a part that opens on a click, and stays open under its `name` in this view. */
function foldOut(name, title, ...children) {
  const view = place();
  const ontoggle = ({ target }) => (view[`open ${name}`] = target.open);
  return el(`details.${name}`, { open: view[`open ${name}`] ? "" : null, ontoggle }, el("summary", title), ...children);
}

/** Renders the `first` items into a node, and returns a line with a button that adds `more`. With a
 * `name`, the view remembers how many were asked for. */
function paged(into, items, render, first, more = 4 * first, name = null) {
  const [counter, view, key] = [el("span"), name ? place() : {}, `shown ${name}`];
  const line = el("p.more", button("Show more", () => show((view[key] = shown + more))), counter);
  let shown = 0;
  const show = (count) => {
    into.append(...items.slice(shown, count).map(render));
    shown = Math.min(count, items.length);
    line.hidden = shown === items.length;
    fill(counter, ` ${number(shown)} of ${number(items.length)}`);
  };
  fill(into);
  show(items.length <= 1.5 * first ? items.length : (view[key] ?? first));
  return line;
}

/** Returns a table with a row of `cells(item)` for each item, and the line that shows more rows. */
function table(header, items, cells, first = Infinity, name = null) {
  const body = el("tbody");
  const line = paged(body, items, (item) => el("tr", cells(item).map((cell) => el("td", cell))), first, 4 * first, name);
  const head = el("thead", el("tr", header.map((title) => el("th", { scope: "col" }, title))));
  return [el("div.scroll", el("table", head, body)), line];
}

/** Returns buttons of which one is pressed. Each option is [label, value]. The first is chosen at
 * once, or else the one that the view remembers under `name`. */
function choices(options, choose, name = null) {
  const [view, key] = [name ? place() : {}, `choice ${name}`];
  const buttons = options.map(([label, value], position) =>
    button(label, () => {
      buttons.forEach((option, k) => option.setAttribute("aria-pressed", k === position));
      choose((view[key] = value));
    }),
  );
  buttons[Math.max(options.findIndex(([, value]) => value === view[key]), 0)].click();
  return el("div.chips", buttons);
}

function meterLink(name) {
  return el("a", { href: `#meter=${encodeURIComponent(name)}` }, named(name));
}
