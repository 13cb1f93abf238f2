// Bring the page to life. The scripts are inlined as one module, with this one last.

const data = JSON.parse(document.getElementById("data").textContent);

const timeline = new Timeline(document.getElementById("timeline"), data.timeline);
for (const button of document.querySelectorAll("#faults button:enabled")) {
  button.addEventListener("click", () => {
    timeline.jumpTo(Number(button.dataset.start), Number(button.dataset.end));
    timeline.canvas.scrollIntoView({ block: "nearest" });
  });
}

const graphSection = document.getElementById("graph");
if (data.graphs.length) new GraphView(graphSection, data.graphs);
else graphSection.hidden = true;
