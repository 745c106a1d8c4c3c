version: 2

models:
  - name: rules
    columns:
      - name: confidence
        data_tests: [not_null]
  - name: store_itemsets
    columns:
      - name: store
        data_tests: [not_null]
