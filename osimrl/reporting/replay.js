// Plays the scene that replay.py packs. OpenSim's axes (x, y, z) are Plotly's (x, z, -y).
"use strict";
{
  const data = JSON.parse(document.getElementById("episode").textContent);
  const [view, play, scrub, speed, ghost, clock] = ["view", "play", "scrub", "speed", "ghost", "clock"]
    .map((id) => document.getElementById(id));

  function unpacked(numbers) {
    if (typeof numbers !== "string") return numbers;
    const bytes = Uint8Array.from(atob(numbers), (letter) => letter.charCodeAt(0));
    return Float32Array.from(new Int16Array(bytes.buffer), (whole) => whole * data.unit);
  }

  const [transforms, linePoints, levels] = [data.transforms, data.linePoints, data.levels].map(unpacked);
  const pointsPerFrame = data.lineLengths.reduce((sum, length) => sum + length, 0);

  // One Plotly mesh for many parts, since each trace costs time in every frame.
  function meshOf(parts, style) {
    const [i, j, k, vertexcolor] = [[], [], [], []];
    for (const part of parts) {
      part.vertices = unpacked(part.vertices);
      part.faces.forEach((corner, place) => [i, j, k][place % 3].push(corner + vertexcolor.length));
      for (let n = 0; n < part.vertices.length; n += 3) vertexcolor.push(part.colour);
    }
    const colours = new Set(vertexcolor).size > 1 ? { vertexcolor } : { color: vertexcolor[0] };
    const lighting = { ambient: 0.6, diffuse: 0.55, specular: 0.05, fresnel: 0, facenormalsepsilon: 0, vertexnormalsepsilon: 0 };
    return { type: "mesh3d", i, j, k, lighting, lightposition: { x: 1e3, y: 2e3, z: 3e3 }, ...colours, ...style };
  }

  function placed(parts, transformOf) {
    const [x, y, z] = [[], [], []];
    for (const { body, vertices: v } of parts) {
      const m = transformOf(body);
      for (let n = 0; n < v.length; n += 3) {
        const along = (row) => m[row] * v[n] + m[row + 1] * v[n + 1] + m[row + 2] * v[n + 2] + m[row + 3];
        x.push(along(0)), z.push(along(4)), y.push(-along(8));
      }
    }
    return { x, y, z };
  }

  function linesAt(frame) {
    const [x, y, z, color] = [[], [], [], []];
    let at = 3 * frame * pointsPerFrame;
    data.lineLengths.forEach((length, line) => {
      for (let n = 0; n < length; n++, at += 3) {
        x.push(linePoints[at]), z.push(linePoints[at + 1]), y.push(-linePoints[at + 2]);
      }
      x.push(null), y.push(null), z.push(null);
      const level = data.fullLevel * levels[frame * data.lineLengths.length + line];
      color.push(...Array(length + 1).fill(level));
    });
    return { x, y, z, color };
  }

  function shapesAt(frame) {
    const start = (body) => 12 * (frame * data.transformCount + body);
    const transformOf = (body) => transforms.subarray(start(body), start(body) + 12);
    const [x, y, z] = data.middles[frame];
    const ground = placed(data.ground, () => [1, 0, 0, -x, 0, 1, 0, -y, 0, 0, 1, -z]);
    return [placed(data.solids, transformOf), placed(data.ghosts, transformOf), ground, linesAt(frame)];
  }

  const colorbar = { title: { text: data.levelName, side: "right" }, len: 0.6, thickness: 12 };
  const line = { width: 7, colorscale: data.colours, cmin: 0, cmax: data.fullLevel, showscale: true, colorbar };
  const styles = [
    meshOf(data.solids),
    meshOf(data.ghosts, { opacity: 0.25 }),
    meshOf(data.ground, { flatshading: true }),
    { type: "scatter3d", mode: "lines", line },
  ];
  const traces = shapesAt(0).map(({ x, y, z, color }, n) => ({
    ...styles[n], x, y, z, hoverinfo: "skip", ...(color && { line: { ...line, color } }),
  }));
  const reach = 1.3 * data.view.reach;
  const axis = () => ({ visible: false, range: [-reach, reach], showspikes: false });
  const [forward, up, right] = data.view.toward_camera;
  const distance = 1.05 / Math.hypot(forward, up, right);
  const camera = { eye: { x: distance * forward, y: -distance * right, z: distance * up } };
  const scene = { xaxis: axis(), yaxis: axis(), zaxis: axis(), aspectmode: "cube", camera, hovermode: false, dragmode: "turntable" };
  const layout = { scene, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false };

  const last = data.times.length - 1;
  const period = last ? data.times[1] - data.times[0] : 1;
  let [position, shown, playing, held, before] = [0, 0, true, false, null];

  function show(frame) {
    const shapes = shapesAt(frame);
    const each = (key) => shapes.map((shape) => shape[key]);
    Plotly.restyle(view, { x: each("x"), y: each("y"), z: each("z"), "line.color": each("color") });
    [shown, scrub.value, clock.value] = [frame, frame, `${data.times[frame].toFixed(2)} s`];
  }

  function tick(now) {
    // A redraw would take the camera from a user who is turning it.
    if (playing && !held && before !== null) {
      position = (position + ((now - before) / 1000 / period) * speed.value) % (last + 1);
    }
    if (!held && Math.floor(position) !== shown) show(Math.floor(position));
    before = now;
    requestAnimationFrame(tick);
  }

  function setPlaying(value) {
    [playing, play.textContent] = [value, value ? "Pause" : "Play"];
  }

  scrub.max = last;
  play.onclick = () => setPlaying(!playing);
  scrub.oninput = () => (setPlaying(false), (position = Number(scrub.value)));
  ghost.onchange = () => Plotly.restyle(view, { visible: ghost.checked }, [1]);
  view.addEventListener("pointerdown", () => (held = true));
  for (const end of ["mouseup", "touchend", "pointercancel"]) addEventListener(end, () => (held = false));
  Plotly.newPlot(view, traces, layout, { displayModeBar: false, responsive: true }).then(() => {
    show(0);
    requestAnimationFrame(tick);
  });
}
