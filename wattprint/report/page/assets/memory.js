// What the page remembers in the browser: the reader's own entries, and the place in each view.

/** Reads or writes a value of this page in `localStorage` or `sessionStorage`. A browser may deny
 * both, and the page then forgets on a reload. */
function stored(storage, name, value) {
  const key = `wattprint ${location.pathname} ${name}`;
  try {
    if (value !== undefined) window[storage].setItem(key, JSON.stringify(value));
    return JSON.parse(window[storage].getItem(key));
  } catch {
    return null;
  }
}

const places = new Map(stored("sessionStorage", "places") ?? []);
addEventListener("pagehide", () => stored("sessionStorage", "places", [...places]));

/** Returns the place in the view that the address names: its scroll position, filters and zoom.
 * Whatever is set on it outlasts a visit to another view, and a reload. */
function place() {
  if (!places.has(location.hash)) places.set(location.hash, {});
  return places.get(location.hash);
}
