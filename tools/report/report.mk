$(call objects,tools/report/report.c): tools/report/report.css
