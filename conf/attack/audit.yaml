name: audit
