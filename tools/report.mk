$(call objects,tools/report.c): tools/report.css
