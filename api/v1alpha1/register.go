package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "countersign.dev", Version: "v1alpha1"}

// The kinds of this API.
const (
	KindProposal           = "Proposal"
	KindApprovalPolicy     = "ApprovalPolicy"
	KindClusterObjectPatch = "ClusterObjectPatch"
	KindObjectPatch        = "ObjectPatch"
	KindAuditSegment       = "AuditSegment"
	KindAuditPack          = "AuditPack"
	KindInquiry            = "Inquiry"
	KindEnvelope           = "Envelope"
)

// FieldManager names Countersign in managedFields. It must not start with "kubectl": Flux takes
// over such managers and deletes their fields.
const FieldManager = "countersign"

// AddToScheme registers the kinds of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Proposal{}, &ProposalList{},
		&ApprovalPolicy{}, &ApprovalPolicyList{},
		&ClusterObjectPatch{}, &ClusterObjectPatchList{},
		&ObjectPatch{}, &ObjectPatchList{},
		&AuditSegment{}, &AuditSegmentList{},
		&AuditPack{}, &AuditPackList{},
		&Inquiry{}, &InquiryList{},
		&Envelope{}, &EnvelopeList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
