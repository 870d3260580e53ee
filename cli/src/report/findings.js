// The list of a recording's findings, and the card of the one that is selected.

/** The least time that is shown on each side of a finding, in seconds. */
const CONTEXT = 1;
const [EVERYTHING, FAILURES] = ["everything", "failures"];

/** Shortens the numbers of a text, but for those in its strings and names. */
const withDigits = (text, digits) =>
  text.replace(/"(?:\\.|[^"\\])*"|(?<![\w.])\d+\.\d{5,}(?:e-?\d+)?/g, (it) => (it[0] === '"' ? it : numeral(Number(it), digits)));

class Findings {
  /** An index into `all`. */
  selected;

  constructor(section, group) {
    Object.assign(this, { section, group, all: readData(`${section.dataset.group}-findings`).findings });
    [this.card, this.filter, this.list] = [".finding", "select", "ol"].map((it) => section.querySelector(`.findings ${it}`));
    this.firstFailure = this.all.findIndex((it) => it.fails);
    const counts = new Map([[EVERYTHING, this.all.length], [FAILURES, this.all.filter((it) => it.fails).length]]);
    this.all.forEach(({ title }) => counts.set(title, (counts.get(title) ?? 0) + 1));
    const names = { [EVERYTHING]: "All, in order of time", [FAILURES]: "Those that fail the run" };
    for (const [value, count] of counts) add(this.filter, "option", { value }, `${names[value] ?? value} (${count})`);
    this.filter.hidden = this.list.hidden = section.querySelector(".stepper").hidden = !this.all.length;
    this.filter.onchange = () => (this.fill(), group.update());
    this.list.onclick = ({ target }) => target.closest("button") && this.visit(Number(target.closest("button").value));
    this.fill();
  }

  fill() {
    const wanted = this.filter.value;
    const isListed = ({ title, fails }) => wanted === EVERYTHING || wanted === title || (wanted === FAILURES && fails);
    this.listed = [...this.all.keys()].filter((at) => isListed(this.all[at]));
    this.list.replaceChildren();
    for (const at of this.listed) {
      const { title, ink, from, count, slice } = this.all[at];
      const button = add(add(this.list, "li"), "button", { value: at });
      add(button, "time", {}, `${from.toFixed(3)} s`);
      add(button, "span", { class: ink }, title);
      add(button, "span", { class: "muted" }, [count > 1 && `×${count}`, slice].filter(Boolean).join(" "));
    }
    // From the end, so that the selected one comes to lie on top.
    this.list.scrollTop = this.list.scrollHeight;
    this.select(this.selected);
  }

  /** Shows its card, and moves nothing. */
  select(at) {
    this.selected = at;
    this.list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const [place, finding] = [this.listed.indexOf(at), this.all[at]];
    const item = this.list.children[place];
    if (item) {
      item.firstChild.ariaCurrent = "true";
      const { scrollTop, clientHeight } = this.list;
      this.list.scrollTop = clamp(scrollTop, item.offsetTop + item.offsetHeight - clientHeight, item.offsetTop);
    }
    const position = item ? `${place + 1} of ${this.listed.length}` : `${this.listed.length} listed`;
    this.section.querySelector(".stepper output").value = finding ? `${position}: ${finding.title}` : position;
    this.card.replaceChildren();
    finding ? this.describe(finding) : add(this.card, "p", { class: "muted" }, "Nothing was reported.");
  }

  describe({ title, ink, fails, from, to, opened, count, step, stamp, check, details }) {
    const { group, card } = this;
    const time = (it) => `${group.timeText(it)}\u00a0s`;
    const role = this.selected === this.firstFailure ? "First failure" : fails ? "Failure" : "Does not fail the run";
    add(card, "p", { class: "role muted" }, role);
    const heading = add(card, "p");
    add(heading, check === null ? "b" : "a", { class: ink, href: `#${this.section.dataset.group}-c${check}` }, title);
    heading.append(count > 1 ? ` ${count} times, from ${time(from)} to ${time(to)}` : ` at ${time(from)}`);
    const exact = group.digits > DIGITS && ["stamp", `${stamp} s${step === null ? "" : `, step ${step}`}`];
    const lines = add(card, "dl");
    for (const [label, text] of [opened !== null && ["opened", time(opened)], ...details, exact].filter(Boolean)) {
      add(lines, "dt", {}, label.replace("|", ""));
      add(lines, "dd", {}, ["|", "rule", "stamp", "opened"].includes(label) ? text : withDigits(text, group.digits));
    }
  }

  /** Selects it, and brings the plots to it. */
  visit(at) {
    const { from, to, opened } = this.all[at];
    const context = Math.max(CONTEXT, (to - from) / 4);
    this.group.zoom([(opened ?? from) - context, to + context]);
    this.group.choose(from);
    this.select(at);
  }

  /** Goes to the next that is listed, or with -1 to the one before, from the chosen instant. */
  step(side) {
    const { chosen } = this.group;
    const isThere = this.all[this.selected]?.from === chosen;
    const lies = (at) => side * (isThere ? at - this.selected : this.all[at].from - chosen) > 0;
    const at = side > 0 ? this.listed.find(lies) : this.listed.findLast(lies);
    if (at !== undefined) this.visit(at);
  }
}
