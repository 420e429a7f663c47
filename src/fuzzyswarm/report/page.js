"use strict";
// Users' text reaches this script only through attributes, and leaves it only as textContent.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
all(".control").forEach((control) => (control.hidden = false));
addEventListener("beforeprint", () => all("details").forEach((part) => (part.open = true)));

let picked = null;
function pick(cluster) {
  picked = cluster;
  for (const part of all("[data-cluster]"))
    part.classList.toggle("faded", picked !== null && part.dataset.cluster !== picked);
  for (const button of all(".card button"))
    button.setAttribute("aria-pressed", button.closest(".card").dataset.cluster === picked);
}
for (const card of all(".card")) {
  card.querySelector("button").disabled = false;
  card.addEventListener("click", () => pick(picked === card.dataset.cluster ? null : card.dataset.cluster));
}
addEventListener("keydown", (event) => event.key === "Escape" && pick(null));

for (const figure of all("figure")) {
  figure.querySelector(".save").addEventListener("click", () => {
    const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
    const href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    Object.assign(document.createElement("a"), { href, download: "figure.svg" }).click();
  });
  const slider = figure.querySelector("input");
  if (!slider) continue;
  const [share, tip] = all("output", figure);
  const rows = JSON.parse(slider.dataset.points);
  const points = all("g[data-cluster]", figure).flatMap((group) => {
    const cluster = group.dataset.cluster;
    const marks = all("use, path", group).filter((mark) => !mark.closest("defs"));
    return marks.map((mark, place) => {
      const [membership, name] = rows[cluster][place];
      const words = `${name && name + ": "}cluster ${cluster}, membership ${membership.toFixed(2)}`;
      mark.addEventListener("pointerover", () => (tip.textContent = words));
      return { mark, membership };
    });
  });
  slider.addEventListener("input", () => {
    const least = Number(slider.value);
    points.forEach(({ mark, membership }) => mark.classList.toggle("below", membership < least));
    const kept = points.filter(({ membership }) => membership >= least).length;
    share.textContent = `${least.toFixed(2)}: ${Math.round((100 * kept) / points.length)}% of the rows drawn`;
  });
}

for (const box of all(".search")) {
  const [input, found] = [box.querySelector("input"), box.querySelector("output")];
  const rows = JSON.parse(input.dataset.rows);
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    const hits = wanted ? rows.filter(([name]) => name.toLowerCase().includes(wanted)) : [];
    hits.sort(([first], [second]) => first.length - second.length);
    const words = hits.slice(0, 5).map(([name, k, u]) => `${name}: cluster ${k}, membership ${u.toFixed(2)}`);
    found.textContent = words.join("\n") || (wanted && "It is not among the rows that were clustered.");
    pick(hits.length ? String(hits[0][1]) : null);
  });
}

const value = (cell) => {
  const text = cell.textContent.trim();
  return /^[-+]?[\d.,]+(e[-+]?\d+)?(%| ±.*)?$/.test(text) ? parseFloat(text.replaceAll(",", "")) : text;
};
for (const heading of all("thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  button.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    all("th", heading.parentNode).forEach((other) => (other.ariaSort = null));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = heading.closest("table").tBodies[0];
    const order = (...lines) => {
      const [a, b] = lines.map((line) => value(line.cells[heading.cellIndex]));
      if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
      return sign * (typeof a === "number" ? a - b : a.localeCompare(b));
    };
    body.append(...[...body.rows].sort(order));
  });
}
