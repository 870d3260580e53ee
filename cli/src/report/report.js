// Ties a recording's findings, plots and view from above to one cursor, and keeps it all in the link.

const ALL_DIGITS = 17;

class Investigation {
  constructor(section) {
    const name = section.dataset.group;
    const group = groupOf(name);
    Object.assign(this, { section, name, group, findings: new Findings(section, group) });
    const panel = section.querySelector(".scene");
    this.scenes = panel && new Scenes(panel, group, readData(`${name}-scenes`));
    this.values = section.querySelector(".values");
    // Where it would lie above the plots, it starts folded.
    this.values.open = getComputedStyle(section).display === "grid";
    this.values.ontoggle = () => group.update();
    const tools = (this.tools = Object.fromEntries([...section.querySelectorAll(".toolbar [name]")].map((it) => [it.name, it])));
    tools.previous.onclick = () => this.findings.step(-1);
    tools.next.onclick = () => this.findings.step(1);
    tools.time.onchange = () => tools.time.value && group.choose(tools.time.valueAsNumber);
    tools.in.onclick = () => group.magnify(2);
    tools.out.onclick = () => group.magnify(0.5);
    tools.whole.onclick = () => group.zoom();
    tools.digits.onclick = () => this.setDigits(group.digits === DIGITS);
    tools.link.onclick = () => this.copyLink();
    section.onclick = ({ target }) => target.matches(".slices button") && group.choose(Number(target.dataset.time));
    for (const type of ["pointerdown", "focusin"]) section.addEventListener(type, () => (current = this));
    group.addEventListener("change", () => this.show());
    this.restore(new URLSearchParams());
  }

  setDigits(areAll) {
    this.tools.digits.ariaPressed = areAll;
    this.group.update({ digits: areAll ? ALL_DIGITS : DIGITS });
    this.findings.select(this.findings.selected);
  }

  show() {
    const { group, tools } = this;
    if (document.activeElement !== tools.time) tools.time.value = group.timeText(group.cursor);
    tools.whole.disabled = tools.out.disabled = !group.isZoomed;
    this.scenes?.show();
    if (this.values.open) this.showValues();
    // Browsers refuse to change the address many times a second.
    clearTimeout(this.saving);
    if (current === this) this.saving = setTimeout(() => this.save(), 200);
  }

  /** What every lane and every curve says at the cursor, each once. */
  showValues() {
    const [{ group }, lines] = [this, new Map()];
    for (const figure of group.figures) {
      const plot = plotOf(figure);
      for (const layer of plot.layers.filter((it) => (plot.lanes ? it.shape === "Spans" : isCurve(it)))) {
        const text = group.reading(plot, layer);
        if (!plot.lanes) {
          const name = layer.name.startsWith("limit ") ? layer.name : `${plot.y.name} ${layer.name}`.trim();
          lines.set(`${name} ${text}`, [name, text || "no value", "plain"]);
        } else if (text) {
          const name = `${figure.querySelectorAll(".lanes b")[layer.lane].textContent} ${layer.name}`;
          lines.set(name, [name, text, layer.ink]);
        }
      }
    }
    const body = this.values.querySelector("tbody");
    body.replaceChildren();
    for (const [name, text, ink] of lines.values()) {
      const row = add(body, "tr", { class: ink });
      add(row, "td", {}, name);
      add(row, "td", { class: "number" }, text);
    }
  }

  save() {
    const { group, findings, scenes } = this;
    const [from, to] = group.isZoomed ? group.range : [];
    const view = {
      in: this.name,
      t: group.chosen,
      from,
      to,
      finding: findings.selected + 1 || undefined,
      list: findings.filter.selectedIndex || undefined,
      above: scenes?.choice.selectedIndex || undefined,
      digits: group.digits > DIGITS ? "all" : undefined,
      at: this.place(),
    };
    history.replaceState(null, "", `#${new URLSearchParams(Object.entries(view).filter(([, it]) => it !== undefined))}`);
  }

  /** The check that the page is scrolled to. */
  place() {
    const isInView = (item) => item.getBoundingClientRect().bottom > innerHeight / 4;
    const item = [...this.section.querySelectorAll("details.item[id]")].find(isInView);
    return item?.getBoundingClientRect().top < innerHeight / 2 ? item.id : undefined;
  }

  restore(view) {
    const { group, findings, scenes } = this;
    const number = (name) => (view.get(name) && Number.isFinite(Number(view.get(name))) ? Number(view.get(name)) : undefined);
    const pick = (select, name) => (select.selectedIndex = select.options[number(name)]?.index ?? 0);
    const wanted = number("finding") - 1;
    findings.selected = findings.all[wanted] ? wanted : findings.all.length ? Math.max(0, findings.firstFailure) : undefined;
    pick(findings.filter, "list");
    if (scenes) pick(scenes.choice, "above");
    group.choose(number("t") ?? findings.all[findings.selected]?.from ?? group.ends[1]);
    group.zoom(number("from") < number("to") ? [number("from"), number("to")] : undefined);
    this.setDigits(view.has("digits"));
    findings.fill();
  }

  async copyLink() {
    this.save();
    const { link } = this.tools;
    try {
      await navigator.clipboard.writeText(location.href);
      link.textContent = "Copied";
      setTimeout(() => (link.textContent = "Link"), 1500);
    } catch {
      prompt("The link to this view:", location.href);
    }
  }
}

const investigations = new Map();
/** The one that was last touched, which the keys and the link are about. */
let current;

/** Starts those of the recordings that are unfolded. */
function start() {
  for (const section of document.querySelectorAll(".investigation")) {
    const isFolded = section.closest("details:not([open])");
    if (!isFolded && !investigations.has(section.dataset.group)) investigations.set(section.dataset.group, new Investigation(section));
  }
}

function reveal(id) {
  const target = document.getElementById(id);
  for (let at = target; at; at = at.parentElement.closest("details")) at.open = true;
  start();
  target?.scrollIntoView();
}

function followLink() {
  const view = new URLSearchParams(location.hash.slice(1));
  reveal(view.get("in") ?? location.hash.slice(1));
  current = investigations.get(view.get("in")) ?? current;
  if (view.has("in")) current?.restore(view);
  if (view.has("at")) reveal(view.get("at"));
}

// A first stamp between 2001 and 2096 is a date.
for (const origin of document.querySelectorAll("time.origin")) {
  const seconds = parseFloat(origin.textContent);
  if (seconds < 1e9 || seconds > 4e9) continue;
  origin.title = origin.textContent;
  origin.textContent = `${new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

addEventListener("toggle", start, true);
addEventListener("hashchange", followLink);
addEventListener("scrollend", () => current?.save());
addEventListener("click", (event) => {
  const link = event.target.closest?.("a[href^='#']");
  if (link) event.preventDefault(), reveal(link.hash.slice(1));
});
addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  const side = { n: 1, p: -1 }[key];
  if (!side || ctrlKey || metaKey || altKey || target.matches("input, select")) return;
  (current ??= investigations.values().next().value)?.findings.step(side);
});
followLink();
