// Reads the environment variables of the two parameter files: comma-separated lists, and values that have a default.

// A variable that is set to nothing is read as an empty string, which bool() and int() cannot take.
@export()
func orDefault(text string, fallback string) string => empty(trim(text)) ? fallback : trim(text)

@export()
func listOf(text string) array => filter(map(split(text, ','), item => trim(item)), item => !empty(item))

func segmentsOf(id string) array => filter(split(toLower(id), '/'), segment => !empty(segment))

// An id of any other length fails here, on your machine. Read loosely, one with a missing group name would grant
// rights on the whole subscription.
func scopeOf(segments array) object =>
  {
    'an id of 2 segments': { subscription: segments[1], group: '' }
    'an id of 4 segments': { subscription: segments[1], group: last(segments) }
  }['an id of ${length(segments)} segments']

@export()
func scopesOf(text string) array => union(map(listOf(text), id => scopeOf(segmentsOf(id))), [])
