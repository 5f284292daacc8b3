// Conveniences only: every page works without this file.
const root = document.documentElement;
root.classList.add("scripted");

// Storage throws where a browser forbids it; the theme then follows the system.
try {
  root.dataset.theme = localStorage.getItem("podledger-theme") ?? "";
} catch {}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("podledger-theme", root.dataset.theme);
}

async function copy(button) {
  const code = button.closest(".snippet").querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // The clipboard is closed to pages that came over plain HTTP.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

addEventListener("click", ({ target }) => {
  if (target.matches(".theme")) switchTheme();
  if (target.matches(".copy")) copy(target);
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    document.querySelector(".search [name=q]")?.select();
  }
});
