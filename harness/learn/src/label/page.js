"use strict";

const element = (id) => document.getElementById(id);
const player = document.querySelector("audio");
const MARKS = { yes: "Y", no: "N", unsure: "?" };
const RATES = [0.25, 0.5, 1, 2, 4];
// Nobody judges a clip this quickly, so an earlier press was meant for the clip before.
const SETTLING_MS = 400;

let batch = { clips: [], age: 0, earlier_batches: 0 };
let current = 0;
let rate = 1;
// What the server is being waited for. Presses are never queued behind it, since they would then
// fall on clips that nobody has seen.
let pending = "";
let settledAt = 0;
// Only a save that succeeds shows that saving works again.
const problems = { saving: "", loading: "" };

async function ask(path, options) {
  const reply = await fetch(path + location.search, options).catch(() => {
    throw new Error("bench label has stopped. Start it again, and then repeat this. Earlier answers are safe.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

async function whileWaiting(kind, notice, failure, action) {
  pending = notice;
  showState();
  try {
    await action();
    problems[kind] = problems.loading = "";
  } catch (problem) {
    problems[kind] = `${failure}: ${problem.message}`;
  }
  pending = "";
  showState();
}

// Holds answers back for a moment after the page has moved on by itself.
function settle() {
  settledAt = performance.now() + SETTLING_MS;
  setTimeout(showSettled, SETTLING_MS);
}

function showSettled() {
  if (performance.now() < settledAt) setTimeout(showSettled, 10);
  else showState();
}

function showTotals(totals) {
  const { yes, no, unsure, sampled } = (batch.totals = totals);
  element("advice").textContent =
    sampled >= batch.advised_sample
      ? `The random sample has ${sampled} answers. To make a detector, run the same command with --detector FOLDER.`
      : `A detector's threshold is set on a random sample, which has ${sampled} of the ${batch.advised_sample} answers advised. Take it when the search is done.`;
  element("totals").textContent = `Saved: ${yes} yes, ${no} no, ${unsure} unsure`;
}

function showBatch(reply) {
  batch = reply;
  const { clips, unoffered_seconds } = batch;
  element("question").textContent = clips.length ? `Is this ${batch.class}?` : "Every clip has an answer.";
  element("ending").textContent = clips.length
    ? ""
    : "Clips that sound exactly alike were offered once." +
      (unoffered_seconds ? ` ${unoffered_seconds.toFixed(1)} s of the audio lie in no clip, and were never offered.` : "");
  document.querySelector("main").hidden = false;
  element("clip").hidden = !clips.length;
  element("other-picking").textContent = batch.is_sample ? "Back to the search" : "Random sample";
  const buttons = clips.map((_, index) => {
    const button = document.createElement("button");
    button.onclick = () => moveTo(index);
    return button;
  });
  element("clips").replaceChildren(...buttons);
  showTotals(batch.totals);
  if (clips.length) showClip(Math.max(0, clips.findIndex((clip) => !clip.answer)));
  else player.pause();
  settle();
}

const unanswered = () => batch.clips.filter((clip) => !clip.answer).length;
const hasEarlier = () => batch.age < batch.earlier_batches;
const hasNext = () => batch.age > 0 || (batch.clips.length > 0 && !unanswered());
// A sample from which the hard clips were left out would no longer be random.
const canSwitch = () => !batch.age && batch.clips.length > 0 && !(batch.is_sample && unanswered() && unanswered() < batch.clips.length);

function progress() {
  const { clips, age, earlier_batches } = batch;
  if (age) return `Earlier batch ${earlier_batches + 1 - age} of ${earlier_batches}. An answer here replaces the old one.`;
  if (!clips.length) return "";
  const found = clips.filter((clip) => clip.answer === "yes").length;
  return `${unanswered() ? `${unanswered()} left` : `${found} of ${clips.length} found`} in this batch${batch.is_sample ? " of the random sample" : ""}. ← and → move between clips.`;
}

// Buttons are changed in place and never `disabled`, so that they keep the keyboard's focus.
function showState() {
  const isBusy = Boolean(pending) || performance.now() < settledAt;
  batch.clips.forEach((clip, index) => {
    const button = element("clips").children[index];
    button.textContent = MARKS[clip.answer] ?? index + 1;
    button.className = clip.answer ?? "";
    button.ariaLabel = `Clip ${index + 1}: ${clip.answer ?? "no answer yet"}`;
    button.ariaCurrent = index === current;
  });
  for (const answer in MARKS) {
    element(answer).ariaPressed = batch.clips[current]?.answer === answer;
    element(answer).ariaDisabled = isBusy;
  }
  element("earlier").ariaDisabled = Boolean(pending) || !hasEarlier();
  element("next").ariaDisabled = isBusy || !hasNext();
  element("sample").ariaDisabled = isBusy || !canSwitch();
  element("status").textContent = pending || progress();
  element("status").className = pending ? "pending" : "";
  element("problem").textContent = Object.values(problems).filter(Boolean).join("\n");
}

function showClip(index) {
  current = index;
  const clip = batch.clips[current];
  const hertz = (hz) => (hz < 2000 ? `${Math.round(hz)} Hz` : `${(hz / 1000).toFixed(1)} kHz`);
  element("top").textContent = hertz(clip.top_hz);
  element("middle").textContent = hertz(clip.top_hz / 2);
  element("file").textContent = clip.stretch.file;
  for (const edge of ["start", "end"]) element(edge).textContent = `${clip.stretch.span[edge].toFixed(2)} s`;
  const speeds = RATES.map((each) => new Option(`${+(each * clip.speed).toPrecision(3)}× speed`, each, false, each === rate));
  element("speed").replaceChildren(...speeds);
  draw(clip);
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

function moveTo(index) {
  if (pending || !batch.clips[index]) return;
  showClip(index);
  showState();
}

// A click's `detail` counts the clicks of a double click, however slow the system lets that be.
const isDeliberate = (event) => !pending && event.timeStamp >= settledAt && event.detail <= 1;

function answer(given, event) {
  const { clips } = batch;
  const clip = clips[current];
  if (!clip || !isDeliberate(event)) return;
  const place = `${clip.stretch.file} at ${clip.stretch.span.start.toFixed(2)} s`;
  whileWaiting("saving", `Saving “${given}” for this clip…`, `Not saved (“${given}” for ${place})`, async () => {
    const body = JSON.stringify({ stretch: clip.stretch, answer: given, is_sampled: batch.is_sample && !batch.age });
    showTotals(await ask("answer", { method: "POST", body }));
    const wasOpen = !clip.answer;
    clip.answer = given;
    const later = clips.findIndex((other, index) => index > current && !other.answer);
    const next = later >= 0 ? later : clips.findIndex((other) => !other.answer);
    if (next >= 0) showClip(next);
    // Otherwise Enter, pressed for the next batch, would answer again.
    else if (wasOpen && document.activeElement.id in MARKS) element("next").focus();
    settle();
  });
}

function load(notice, path, options) {
  whileWaiting("loading", notice, "Not loaded", async () => showBatch(await ask(path, options)));
}

function nextBatch(event) {
  if (!hasNext() || !isDeliberate(event)) return;
  if (batch.age) load("Loading…", `batch/${batch.age - 1}`);
  else pick(batch.is_sample);
}

function pick(isSample) {
  load("Learning from your answers…", isSample ? "sample" : "next", { method: "POST" });
}

function switchPicking(event) {
  if (canSwitch() && isDeliberate(event)) pick(!batch.is_sample);
}

function earlierBatch() {
  if (hasEarlier() && !pending) load("Loading…", `batch/${batch.age + 1}`);
}

const ACTIONS = {
  y: (event) => answer("yes", event),
  n: (event) => answer("no", event),
  u: (event) => answer("unsure", event),
  " ": () => batch.clips.length && play(),
  b: earlierBatch,
  enter: nextBatch,
  s: switchPicking,
  arrowleft: () => moveTo(current - 1),
  arrowright: () => moveTo(current + 1),
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (!Object.hasOwn(ACTIONS, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  const isOnButton = event.target instanceof HTMLButtonElement;
  if (key === "enter" && isOnButton && !event.repeat) return;
  event.preventDefault();
  // A key that is held down would answer for clips unseen.
  if (event.repeat) return;
  // Whoever turns to the letters expects Enter to bring the next batch, and not to press a button.
  if (isOnButton && key !== " ") event.target.blur();
  ACTIONS[key](event);
};
// Space always plays, even where it would press the button that has the focus.
document.onkeyup = (event) => {
  if (event.key === " ") event.preventDefault();
};
// Only Tab gives a button the focus, so that Enter does not repeat the last click.
document.onmousedown = (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  document.activeElement.blur();
};
for (const [id, key] of Object.entries({ yes: "y", no: "n", unsure: "u", play: " ", earlier: "b", next: "enter", sample: "s" })) {
  element(id).onclick = ACTIONS[key];
}
element("speed").onchange = (event) => {
  rate = Number(event.target.value);
  play();
};
player.onplay = moveCursor;
element("cursor").hidden = true;
load("Loading…", "batch/0");
