package admission

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func selfSigned(g Gomega) (*tls.Certificate, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	g.Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	raw, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	g.Expect(err).NotTo(HaveOccurred())
	parsed, err := x509.ParseCertificate(raw)
	g.Expect(err).NotTo(HaveOccurred())
	pool := x509.NewCertPool()
	pool.AddCert(parsed)
	return &tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: private}, pool
}

func TestOnlyACallerWithTheCertificateIsAnswered(t *testing.T) {
	g := NewWithT(t)
	own, roots := selfSigned(g)
	apiServer, callers := selfSigned(g)
	stranger, _ := selfSigned(g)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(listener.Close()).To(Succeed())

	certificate := &Certificate{}
	certificate.current.Store(own)
	server := NewServer(webhook.Options{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, TLSOpts: []func(*tls.Config){certificate.Configure}}, callers)
	server.Register("/witness", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	go func() { _ = server.Start(t.Context()) }()
	g.Eventually(func() error { return server.StartedChecker()(nil) }, time.Minute).Should(Succeed())

	call := func(as *tls.Certificate) (int, error) {
		config := &tls.Config{RootCAs: roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return as, nil }}
		client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		response, err := client.Post("https://"+listener.Addr().String()+"/witness", "application/json", nil)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	g.Expect(call(apiServer)).To(Equal(http.StatusOK))
	g.Expect(call(&tls.Certificate{})).To(Equal(http.StatusUnauthorized))
	g.Expect(call(stranger)).Error().To(HaveOccurred())
}
