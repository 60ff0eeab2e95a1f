// Package oidc signs people in at an OpenID Connect provider, and names them as kube-apiserver would.
package oidc
