"use strict";

const element = (id) => document.getElementById(id);
const player = document.querySelector("audio");
const MARKS = { yes: "Y", no: "N", unsure: "?" };
const RATES = [0.25, 0.5, 1, 2, 4];

let clips = [];
let current = 0;
let rate = 1;
// Actions run one after another, so a quick second key answers for the next clip.
let queue = Promise.resolve();

function enqueue(action) {
  queue = queue.then(action).then(
    () => (element("problem").textContent = ""),
    (problem) => (element("problem").textContent = problem.message),
  );
}

async function ask(path, options) {
  const reply = await fetch(path, options).catch(() => {
    throw new Error("Not saved: bench label has stopped. Start it again, and then repeat this. Earlier answers are safe.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

function showTotals({ yes, no, unsure }) {
  element("totals").textContent = `Saved: ${yes} yes, ${no} no, ${unsure} unsure`;
}

function showBatch(batch) {
  clips = batch.clips;
  element("question").textContent = clips.length ? `Is this ${batch.class}?` : "Every clip has an answer.";
  document.querySelector("main").hidden = !clips.length;
  showTotals(batch.totals);
  if (clips.length) showClip(Math.max(0, clips.findIndex((clip) => !clip.answer)));
}

function showProgress() {
  const buttons = clips.map((clip, index) => {
    const button = document.createElement("button");
    button.textContent = MARKS[clip.answer] ?? index + 1;
    button.className = clip.answer ?? "";
    button.ariaCurrent = index === current;
    button.onclick = () => enqueue(() => showClip(index));
    return button;
  });
  element("clips").replaceChildren(...buttons);
  for (const answer in MARKS) element(answer).ariaPressed = clips[current].answer === answer;
  const left = clips.filter((clip) => !clip.answer).length;
  const found = clips.filter((clip) => clip.answer === "yes").length;
  element("next").disabled = left > 0;
  element("status").textContent = `${left ? `${left} left` : `${found} of ${clips.length} found`} in this batch. ← and → move between clips.`;
}

function showClip(index) {
  current = Math.min(Math.max(index, 0), clips.length - 1);
  const clip = clips[current];
  const hertz = (hz) => (hz < 2000 ? `${Math.round(hz)} Hz` : `${(hz / 1000).toFixed(1)} kHz`);
  element("top").textContent = hertz(clip.top_hz);
  element("middle").textContent = hertz(clip.top_hz / 2);
  element("file").textContent = clip.stretch.file;
  for (const edge of ["start", "end"]) element(edge).textContent = `${clip.stretch.span[edge].toFixed(2)} s`;
  const speeds = RATES.map((each) => new Option(`${+(each * clip.speed).toPrecision(3)}× speed`, each, false, each === rate));
  element("speed").replaceChildren(...speeds);
  draw(clip);
  showProgress();
  player.src = `data:audio/wav;base64,${clip.wav}`;
  play();
}

// Black on white. Most of each frequency's median is taken away, so that a faint call shows beside
// louder noise, while a steady tone still leaves a line.
function draw(clip) {
  const levels = Float32Array.from(atob(clip.levels), (letter) => letter.charCodeAt(0));
  for (let start = 0; start < levels.length; start += clip.width) {
    const row = levels.subarray(start, start + clip.width);
    const median = row.toSorted()[clip.width >> 1];
    row.set(row.map((level) => level - 0.7 * median));
  }
  const sorted = levels.toSorted();
  const white = sorted[sorted.length >> 3];
  const image = new ImageData(clip.width, levels.length / clip.width);
  levels.forEach((level, place) => {
    image.data.fill(255 * (1 - (level - white) / Math.max(sorted.at(-1) - white, 60)), 4 * place, 4 * place + 3);
    image.data[4 * place + 3] = 255;
  });
  const canvas = document.querySelector("canvas");
  [canvas.width, canvas.height] = [image.width, image.height];
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function play() {
  // The change of pitch is what makes a low call audible.
  player.preservesPitch = false;
  player.playbackRate = rate;
  player.currentTime = 0;
  // Browsers refuse to play before the first key or click.
  player.play().catch(() => {});
}

function moveCursor() {
  element("cursor").hidden = player.paused;
  element("cursor").style.left = `${(100 * player.currentTime) / player.duration}%`;
  if (!player.paused) requestAnimationFrame(moveCursor);
}

async function answer(given) {
  const clip = clips[current];
  if (!clip) return;
  showTotals(await ask("answer", { method: "POST", body: JSON.stringify({ stretch: clip.stretch, answer: given }) }));
  clip.answer = given;
  const later = clips.findIndex((other, index) => index > current && !other.answer);
  const next = later >= 0 ? later : clips.findIndex((other) => !other.answer);
  if (next >= 0) showClip(next);
  else showProgress();
}

// Keys pressed while the learner trains were not meant for clips that nobody has seen yet.
let isLearning = false;

async function nextBatch() {
  if (clips.some((clip) => !clip.answer)) return;
  element("status").textContent = "Learning from your answers…";
  isLearning = true;
  showBatch(await ask("next", { method: "POST" }).finally(() => (isLearning = false)));
}

const ACTIONS = {
  y: () => answer("yes"),
  n: () => answer("no"),
  u: () => answer("unsure"),
  " ": play,
  enter: nextBatch,
  arrowleft: () => showClip(current - 1),
  arrowright: () => showClip(current + 1),
};

function act(key) {
  if (!isLearning && clips.length) enqueue(ACTIONS[key]);
}

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (!Object.hasOwn(ACTIONS, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down would answer for clips unseen.
  if (!event.repeat) act(key);
};
for (const [id, key] of Object.entries({ yes: "y", no: "n", unsure: "u", play: " ", next: "enter" })) {
  element(id).onclick = () => act(key);
}
element("speed").onchange = (event) => {
  rate = Number(event.target.value);
  play();
};
player.onplay = moveCursor;
element("cursor").hidden = true;
enqueue(async () => showBatch(await ask("batch")));
