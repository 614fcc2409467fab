package array

// Revision counts the releases that changed what some file gives. A result that was computed under
// an earlier one is still current unless one of its files is read differently now.
const Revision = 2

// MayBeRevised reports whether a file of that name can have a Reader.Since.
func MayBeRevised(name string) bool { return hasTrait(name, revised) }
