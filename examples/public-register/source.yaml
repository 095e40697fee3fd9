# Licences, their PDF decisions, and fees from spreadsheets. Manual: docs/guides/files.md
name: public-register
start: https://register.example/licences
locale: en-GB
fetch: {rate: 1/s}
pages:
  register:
    match: /licences
    follow: {css: a.download, page: fees}
    record:
      table: licences
      each: {table: "#register"}        # spans are expanded, and columns go by their headers
      key: number
      fields:
        number: {column: Licence}
        holder: {column: Holder}
        valid_from: {column: Valid / From, type: date}       # under two header rows
        valid_until: {column: Valid / Until, type: date, required: false}
        pdf: {column: Decision, css: a, type: file, required: false}
      join: {column: Decision, css: a, page: decision, required: false}
  decision:                             # a PDF, fetched once however many rows link to it
    fields:
      decision: {page: text}
  fees:                                 # a CSV file or a workbook
    match: '\.(csv|xlsx)$'
    record:
      table: fees
      each: {table: Fees}               # the sheet's name, which a CSV file ignores
      key: [number, year]
      fields:
        number: {column: Licence}
        year: {column: Year, type: integer}
        fee: {column: Fee, type: decimal}
