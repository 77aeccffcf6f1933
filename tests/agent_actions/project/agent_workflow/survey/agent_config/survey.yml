name: survey
description: Many answers that are alike, two versions of an action on a real client, and an action that breaks.
version: "1"
defaults: {json_mode: true, granularity: Record, run_mode: online}
actions:
  - name: count
    intent: Count the words
    kind: tool
    impl: count_staged_words
    schema: {words: integer}
    context_scope: {observe: [source.text]}
  - name: vote
    intent: Judge an answer
    dependencies: [count]
    versions: {param: voter, range: [1, 2]}
    record_limit: 5
    model_vendor: openai
    model_name: gpt-4o-mini
    api_key: OPENAI_API_KEY
    prompt: "Is {{ count.words }} words enough?"
    schema: {verdict: string}
    context_scope: {observe: [count.words]}
  - name: tally
    intent: Fail as a whole
    dependencies: [vote]
    version_consumption: {source: vote, pattern: merge}
    kind: tool
    impl: return_nothing
    on_empty: error
    schema: {total: integer}
    context_scope: {observe: [vote.*]}
