version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  disallow_comment_ignores: true
breaking:
  use:
    - FILE
