package v1alpha1

// CommandAnnotation on a NodeRoll names the command that created it: roll or
// migrate. The remedies in such a roll's status name flags, and those of any
// other roll name fields.
const CommandAnnotation = Group + "/command"
