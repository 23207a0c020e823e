// The reader's place, kept after the # of the address. Controls change the place, and the page is drawn from it.

// Browsers ignore a page that writes its history too often, as a held key would.
const MOST_WRITES = 80;
const WRITES_COUNTED_FOR_MS = 10_000;
const LATE_WRITE_MS = 300;

class Address {
  /** Texts by name. */
  place = {};
  #draw;
  #recentWrites = 0;
  #lateWrite;

  /** Calls `draw(place)` now, and whenever the place changes. */
  follow(draw) {
    this.#draw = draw;
    addEventListener("popstate", () => this.#read());
    this.#read();
  }

  /** The link to this place with some changes. An empty value takes its name away. */
  linkTo(changes) {
    return `#${new URLSearchParams(Object.entries({ ...this.place, ...changes }).filter(([, value]) => value))}`;
  }

  /** Go on to another place, from which Back returns. */
  visit(changes) {
    this.#move(changes, "pushState");
  }

  /** Change this place, and leave nothing for Back. */
  amend(changes) {
    this.#move(changes, "replaceState");
  }

  #read() {
    clearTimeout(this.#lateWrite);
    this.#show(location.hash);
  }

  #move(changes, method) {
    const link = this.linkTo(changes);
    if (link !== this.linkTo({})) {
      clearTimeout(this.#lateWrite);
      if (method === "pushState" || this.#recentWrites < MOST_WRITES) this.#write(method, link);
      else this.#lateWrite = setTimeout(() => this.#write(method, link), LATE_WRITE_MS);
    }
    this.#show(link);
  }

  #write(method, link) {
    this.#recentWrites += 1;
    setTimeout(() => (this.#recentWrites -= 1), WRITES_COUNTED_FOR_MS);
    history[method](null, "", link);
  }

  #show(link) {
    this.place = Object.fromEntries(new URLSearchParams(link.slice(1)));
    this.#draw(this.place);
  }
}

/** A number from the address, brought between 1 and `most`. */
function numberIn(text, most, otherwise = 1) {
  return Math.max(1, Math.min(Number.parseInt(text, 10) || otherwise, most));
}

const address = new Address();
