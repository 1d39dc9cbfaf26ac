id: capital
project: smoke
repository: https://imported.invalid/smoke
language: text
source: /work
task_description:
  issue: 'What is the capital of Burkina Faso?


    Write your final answer, and nothing else, to the file `/work/answer.txt`.'
scripts: {}
files: {}
grading:
  protected: []
  case:
    id: capital
    tags: []
    time_limit: 1800
    answer: answer.txt
    expected: Ouagadougou
    graders:
    - kind: answer
      name: answer-match
      mode: contains
    milestones: []
