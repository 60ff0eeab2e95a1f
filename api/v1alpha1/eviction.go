package v1alpha1

// SubresourceEviction marks the target of an eviction.
const SubresourceEviction = "eviction"

// Eviction asks that one Pod be evicted, as far as its disruption budgets allow.
type Eviction struct {
	// Namespace is the Pod's namespace.
	// +kubebuilder:validation:MinLength=1
	Namespace string `json:"namespace"`
	// Name is the Pod's name. Only the Pod that has it at the first preview is evicted.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// Target returns the Pod.
func (e Eviction) Target() ObjectRef {
	return ObjectRef{APIVersion: "v1", Kind: "Pod", Namespace: e.Namespace, Name: e.Name, Subresource: SubresourceEviction}
}

// EvictionState is how far an eviction has come.
// +kubebuilder:validation:Enum=Begun;Blocked;Evicted;Gone
type EvictionState string

// The states. An eviction is stored as begun before it is first sent.
const (
	EvictionBegun   EvictionState = "Begun"
	EvictionBlocked EvictionState = "Blocked"
	EvictionDone    EvictionState = "Evicted"
	EvictionGone    EvictionState = "Gone"
)

// Over reports whether nothing is left to send.
func (s EvictionState) Over() bool { return s == EvictionDone || s == EvictionGone }
