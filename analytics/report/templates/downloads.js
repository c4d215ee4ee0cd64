"use strict";

const PNG_DPI = 300;
const CSS_PIXELS_PER_INCH = 96;
const OBJECT_URL_LIFETIME_MS = 60000;

function downloadBlob(blob, fileName) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}

async function renderPng(svg) {
  const image = new Image();
  image.src = "data:image/svg+xml," + encodeURIComponent(svg);
  await image.decode();
  const canvas = document.createElement("canvas");
  canvas.width = (image.width * PNG_DPI) / CSS_PIXELS_PER_INCH;
  canvas.height = (image.height * PNG_DPI) / CSS_PIXELS_PER_INCH;
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

for (const button of document.querySelectorAll("button[data-format]")) {
  button.addEventListener("click", async () => {
    const block = button.closest("[data-file-stem]");
    const { format, csv } = button.dataset;
    const fileName = `${block.dataset.fileStem}.${format}`;
    if (format === "csv") return downloadBlob(new Blob(["\ufeff", csv], { type: "text/csv" }), fileName);
    const svg = new XMLSerializer().serializeToString(block.querySelector("svg"));
    downloadBlob(format === "png" ? await renderPng(svg) : new Blob([svg], { type: "image/svg+xml" }), fileName);
  });
}

// Expand collapsed tables while printing, since a printout omits the content of a closed <details>.
addEventListener("beforeprint", () => {
  const collapsedTables = [...document.querySelectorAll("details:not([open])")];
  const setTablesOpen = (isOpen) => collapsedTables.forEach((details) => (details.open = isOpen));
  setTablesOpen(true);
  addEventListener("afterprint", () => setTablesOpen(false), { once: true });
});
