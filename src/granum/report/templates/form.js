"use strict";
// Works a case out from the recipe that the exports print. The recipe is data, and none of it is run as code.
const model = JSON.parse(document.getElementById("model").textContent);
const form = document.getElementById("case");
const fields = [...form.elements];
const operations = {
  add: (...parts) => parts.reduce((a, b) => a + b),
  multiply: (...parts) => parts.reduce((a, b) => a * b),
  subtract: (a, b) => a - b,
  divide: (a, b) => a / b,
  clip: (value, low, high) => Math.min(Math.max(value, low ?? -Infinity), high ?? Infinity),
};

function compute(expression, cells, steps) {
  if (!Array.isArray(expression)) return expression;
  const [operation, ...parts] = expression;
  const cell = cells[parts[0]];
  switch (operation) {
    case "step": return steps.get(parts[0]);
    case "cell": return cell;
    case "known": return cell === null ? parts[1] : compute(parts[2], cells, steps);
    case "lookup": return parts[1][cell] ?? parts[2];
    default: return (operations[operation] ?? Math[operation])(...parts.map((part) => compute(part, cells, steps)));
  }
}

// null for a missing value, and NaN for what cannot be read. 1,234 could be either of two numbers.
function read(field, input) {
  const text = field.value.trim();
  if (field.validity.badInput) return NaN;
  if (field.tagName === "SELECT") return text ? Number(text) : null;
  if (!text || input.missing.includes(text)) return null;
  if (input.kind === "time") {
    const parts = /^(\d{1,5}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/.exec(text);
    return parts ? 3600 * parts[1] + 60 * parts[2] + Number(parts[3] ?? 0) : NaN;
  }
  if (input.kind !== "number") return field.valueAsNumber / 86400000;
  const digits = text.replace(/^([<>]=?|[≤≥]) ?/, "");
  const readable = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(digits) && !/^[-+]?[1-9]\d{0,2},\d{3}$/.test(digits);
  const number = Number(digits.replace(",", "."));
  if (!readable || !Number.isFinite(number)) return NaN;
  return input.codes.includes(number) ? null : number;
}

// The position of a class, or -1.
function decide(chances, likeliest) {
  if (!model.thresholds) return likeliest;
  const { members, confident, flagging, positive } = model.thresholds;
  if (confident === null && flagging === null) {
    const set = [...chances.keys()].filter((at) => chances[at] >= members[at]);
    return set.length === 1 ? set[0] : -1;
  }
  const ranked = chances.map((chance, at) => (flagging !== null && at === positive ? (chance >= flagging ? 2 : -1) : chance));
  const choice = ranked.indexOf(Math.max(...ranked));
  return chances[choice] >= (confident ?? 0) ? choice : -1;
}

function percent(share) {
  return share > 0.999 ? ">99.9%" : share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function update() {
  const cells = fields.map((field, at) => read(field, model.inputs[at]));
  const names = (test) => model.inputs.filter((input, at) => test(cells[at], input)).map((input) => input.name).join(", ");
  const unreadable = names((cell) => Number.isNaN(cell));
  const far = names((cell, { kind, limits }) => cell !== null && (limits ? cell < limits[0] || cell > limits[1] : kind === "category" && cell < 0));
  const [answer, remark] = ["answer", "remark"].map((id) => document.getElementById(id));
  fields.forEach((field, at) => field.setAttribute("aria-invalid", Number.isNaN(cells[at])));
  remark.textContent = far && `Far outside the training data: ${far}.`;
  remark.className = far && "warning";

  const steps = new Map();
  for (const [name, expression] of model.steps) steps.set(name, compute(expression, cells, steps));
  for (const meter of document.querySelectorAll(".meter")) {
    const value = steps.get(meter.dataset.step);
    const shown = meter.dataset.step.startsWith("rule") ? value.toFixed(2) : percent(value);
    meter.querySelector("progress").value = unreadable ? 0 : value;
    meter.querySelector("output").textContent = unreadable ? "" : shown;
  }
  const scores = model.scores.map((name) => steps.get(name));
  const chances = model.probabilities.map((name) => steps.get(name));
  const choice = chances.length ? decide(chances, scores.indexOf(Math.max(...scores))) : 0;
  answer.dataset.choice = choice;
  answer.dataset.numbers = JSON.stringify(chances.length ? chances : scores);
  if (unreadable) answer.textContent = `Write a plain number, a whole date or a time for: ${unreadable}.`;
  else if (!chances.length) answer.textContent = `${model.outcomes[0]}: ${Number(scores[0].toPrecision(6))}`;
  else if (choice < 0) answer.textContent = "The model abstains.";
  else answer.textContent = `${model.outcomes[choice]} (${percent(chances[choice])})`;
}

form.addEventListener("input", update);
form.addEventListener("change", update);
form.addEventListener("submit", (event) => event.preventDefault());
update();
