// Package objectstore runs SeaweedFS, a real S3-compatible server, on loopback.
package objectstore

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The server's only account, and its bucket.
const (
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
	Region    = "us-east-1"
	Bucket    = "audit"
)

const patience = 3 * time.Minute

//go:embed assets.sh
var assetsScript string

// Server is a running SeaweedFS.
type Server struct {
	// Endpoint is the URL of its S3 API.
	Endpoint string
	process  *exec.Cmd
}

// Start runs the server with its data in a folder, and returns once the bucket takes objects.
func Start(ctx context.Context, dir string) (*Server, error) {
	fetch := exec.CommandContext(ctx, "sh", "-c", assetsScript)
	fetch.Stderr = os.Stderr
	program, err := fetch.Output()
	if err != nil {
		return nil, fmt.Errorf("getting SeaweedFS: %w", err)
	}
	ports, endpoint, err := freePorts()
	if err != nil {
		return nil, err
	}
	accounts := fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(accounts), 0o600); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "weed.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s := &Server{Endpoint: endpoint, process: exec.Command(strings.TrimSpace(string(program)), append([]string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=16", "-volume.minFreeSpace=64MiB", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0",
	}, ports...)...)}
	s.process.Dir, s.process.Stdout, s.process.Stderr, s.process.Env = dir, log, log, []string{"HOME=" + dir, "TMPDIR=" + dir}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	if err := s.awaitBucket(ctx); err != nil {
		s.Stop()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("waiting for SeaweedFS: %w; it printed:\n%s", err, output[max(0, len(output)-2000):])
	}
	return s, nil
}

// freePorts returns a flag for each port, and the URL of the S3 API.
func freePorts() (flags []string, endpoint string, err error) {
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, "", err
		}
		defer listener.Close()
		flags, endpoint = append(flags, fmt.Sprintf("-%s=%d", flag, listener.Addr().(*net.TCPAddr).Port)), "http://"+listener.Addr().String()
	}
	return flags, endpoint, nil
}

func (s *Server) awaitBucket(ctx context.Context) error {
	api := s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, Region: Region, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
	})
	var created, stored error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		_, created = api.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(Bucket)})
		_, stored = api.PutObject(ctx, &s3.PutObjectInput{Bucket: new(Bucket), Key: new("ready"), Body: strings.NewReader("ready")})
		return stored == nil, nil
	})
	if err != nil {
		return errors.Join(err, created, stored)
	}
	return nil
}

// Stop ends the server. Its data is of no further use, so it is spared a slow orderly end.
func (s *Server) Stop() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
}
