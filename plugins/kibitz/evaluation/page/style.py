"""The page's style sheet."""

STYLE = """
:root { color-scheme: light; --grey: #5f6670; --rule: #dfe2e6; --tint: #f5f6f8; }
body {
  max-width: 62rem; margin: 2.5rem auto; padding: 0 1rem; color: #1a1d21; background: white;
  font: 15px/1.5 system-ui, "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", sans-serif;
}
h1 { font-size: 1.7rem; }
h2 { margin: 2.8rem 0 0.3rem; font-size: 1.2rem; }
p, code, .case { overflow-wrap: anywhere; }
.legend { margin: 0.4rem 0; color: var(--grey); font-size: 0.9rem; }
.note {
  margin: 0.6rem 0; padding: 0.4rem 0.8rem; border-left: 3px solid #c98a12; background: #fdf7ea;
}
table { border-collapse: collapse; }
th { text-align: left; }
th[scope=row] { font-weight: normal; overflow-wrap: anywhere; }

.scroll { margin: 1.8rem 0; overflow-x: auto; }
.figures { border-block: 2px solid; font-variant-numeric: tabular-nums; }
.figures th, .figures td { padding: 0.25rem 0.55rem; vertical-align: top; }
.figures tr + tr { border-top: 1px solid var(--rule); }
.figures thead { border-bottom: 1px solid; font-size: 0.9rem; }
.figures th:first-child { width: 20rem; min-width: 9rem; }
.figures td, .figures th + th { text-align: center; white-space: nowrap; }
.figures small { display: block; color: var(--grey); font-size: 0.75rem; line-height: 1.1; }
.mark { display: inline-block; width: 0; color: #b3261e; font-weight: bold; }
.baselines { border-top: 1px solid; background: var(--tint); }
.baselines th[scope=rowgroup] { color: var(--grey); font-size: 0.8rem; }

img { display: block; max-width: 100%; margin: 1rem 0; }

.case { margin: 1.2rem 0; border: 1px solid var(--rule); border-radius: 6px; }
.case table { width: 100%; table-layout: fixed; }
.case tr + tr { border-top: 1px solid var(--rule); }
.case th, .case td { padding: 0.4rem 0.7rem; vertical-align: top; }
.case th { width: 30%; }
.case small, .case i { color: var(--grey); }
.case small { white-space: nowrap; }
.case .real { background: var(--tint); }
.case ul { display: flex; flex-wrap: wrap; gap: 0.3rem; margin: 0; padding: 0; list-style: none; }
.case li { padding: 0 0.5rem; border: 1px solid var(--rule); border-radius: 4px; background: #fff; }
@media print { section, .case, .scroll { break-inside: avoid; } }
"""
