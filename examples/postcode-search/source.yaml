# A branch finder, searched once for each row of postcodes.csv.
name: postcode-search
inputs: {area: postcodes.csv}
start:
  url: https://finder.example/search
  from_form: form#finder            # its hidden view state is copied afresh for each search
  form: {postcode: "{area.postcode}"}

pages:
  results:
    empty_if: {text: No branches found}
    # Anything else without results, such as the bare form again, is a failure.
    error_if: {xpath: "not(//*[@id='results'])"}
    record:
      key: [postcode, branch]
      each: "#results li"
      fields:
        postcode: {input: area.postcode}
        town: {input: area.town}
        branch: .name
