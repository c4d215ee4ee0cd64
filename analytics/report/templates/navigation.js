
// Close the list of contents after any click outside its summary, which includes following one of its links.
document.addEventListener("click", (event) => {
  if (!event.target.closest("#contents summary")) document.getElementById("contents")?.removeAttribute("open");
});

for (const input of document.querySelectorAll(".row-filter")) {
  input.addEventListener("input", () => {
    const query = input.value.trim().toLowerCase();
    for (const row of input.nextElementSibling.querySelectorAll("tbody tr")) {
      row.hidden = !row.textContent.toLowerCase().includes(query);
    }
  });
}
