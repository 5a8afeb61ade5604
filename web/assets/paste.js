// The paste form works without this file. It adds dropping, the list of zones,
// checks that spare an upload, and the downloads of a result.
"use strict";

{
  // The server keeps no report, so each download is packed into its button.
  for (const button of document.querySelectorAll("[data-packed]")) {
    button.addEventListener("click", async () => {
      const bytes = Uint8Array.from(atob(button.dataset.packed), (c) => c.charCodeAt(0));
      const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
      const href = URL.createObjectURL(await new Response(unpacked).blob());
      Object.assign(document.createElement("a"), { href, download: button.dataset.file }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    });
  }

  const form = document.querySelector("form.paste");
  if (form) enhance(form);

  function enhance(form) {
    const { text, file, timezone } = form.elements;
    const problem = document.getElementById("problem"), submit = form.querySelector(".primary");
    const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
    const size = (n) => (n < 1 << 20 ? `${Math.ceil(n / 1024)} KiB` : `${(n / (1 << 20)).toFixed(1)} MiB`);

    const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const zones = new Set([own, "UTC", ...Intl.supportedValuesOf("timeZone")]);
    timezone.list.replaceChildren(...[...zones].map((value) => element("option", { value })));
    const offer = document.getElementById("own-zone");
    offer.textContent = `Use mine: ${own}`;
    offer.addEventListener("click", () => (timezone.value = own));

    function complain(message) {
      problem.textContent = message;
      if (message) problem.scrollIntoView({ block: "nearest" });
      return message;
    }

    function overLimit() {
      // A form sends each line end as two bytes.
      const total = [...file.files].reduce((sum, f) => sum + f.size, new Blob([text.value.replaceAll("\n", "\r\n")]).size);
      if (total > form.dataset.maxBytes) {
        return `That is ${size(total)}, over the limit of 64 MiB. Compress it with gzip, or run tokenwatch analyze on it.`;
      }
      const { maxFiles } = form.dataset;
      return file.files.length > maxFiles ? `That is more than ${maxFiles} files. Run tokenwatch analyze on their folder.` : "";
    }

    function badZone() {
      try {
        new Intl.DateTimeFormat("en", { timeZone: timezone.value.trim() || "UTC" });
        return "";
      } catch {
        return `The time zone "${timezone.value}" is unknown; use a name such as UTC or Europe/Berlin.`;
      }
    }

    // chosen outlives the input's own list, which each new choice replaces.
    let chosen = [];
    function choose(files) {
      const transfer = new DataTransfer();
      chosen = [...new Map(files.map((f) => [`${f.name} ${f.size} ${f.lastModified}`, f])).values()];
      chosen.forEach((f) => transfer.items.add(f));
      file.files = transfer.files;
      document.getElementById("chosen").replaceChildren(...chosen.map((f) => {
        const item = element("li", { textContent: `${f.name} · ${size(f.size)} ` });
        const remove = element("button", { type: "button", textContent: "×", ariaLabel: `Remove ${f.name}` });
        remove.addEventListener("click", () => {
          choose(chosen.filter((other) => other !== f));
          file.focus();
        });
        item.append(remove);
        return item;
      }));
      complain(overLimit());
    }
    file.addEventListener("change", () => choose([...chosen, ...file.files]));

    const carriesFiles = (event) => event.dataTransfer?.types.includes("Files");
    addEventListener("dragover", (event) => {
      if (!carriesFiles(event)) return;
      event.preventDefault();
      form.classList.add("dropping");
    });
    addEventListener("dragleave", (event) => event.relatedTarget || form.classList.remove("dropping"));
    addEventListener("drop", (event) => {
      if (!carriesFiles(event)) return;
      event.preventDefault();
      form.classList.remove("dropping");
      if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
        complain("That is a folder. Drop the files that are in it.");
      } else choose([...chosen, ...event.dataTransfer.files]);
    });

    text.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    });
    form.addEventListener("submit", (event) => {
      const empty = !text.value.trim() && !file.files.length && "There is nothing to analyse: paste a log or choose a file.";
      if (complain(empty || overLimit() || badZone())) event.preventDefault();
      else submit.textContent = "Analysing…";
    });
    addEventListener("pageshow", () => {
      submit.textContent = "Analyse";
      if (file.files.length) choose([...file.files]);
    });
  }
}
