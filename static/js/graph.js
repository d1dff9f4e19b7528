// A stream's graph may be larger than its frame, so it opens with the job of interest in the middle.
for (const job of document.querySelectorAll(".graph [data-focus]")) {
  const frame = job.closest(".scroll");
  frame.scrollLeft = job.x.baseVal.value - (frame.clientWidth - job.width.baseVal.value) / 2;
  frame.scrollTop = job.y.baseVal.value - (frame.clientHeight - job.height.baseVal.value) / 2;
}
