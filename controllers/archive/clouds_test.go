package archive

import (
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"
)

// cloudStandIn takes and returns small objects as Google Cloud Storage and Azure Blob Storage do. It
// shows that both drivers are wired in and get the right names; it checks no credential but the SAS token.
type cloudStandIn struct {
	*httptest.Server
	objects sync.Map
}

func newCloudStandIn() *cloudStandIn {
	s := &cloudStandIn{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /upload/storage/v1/b/{bucket}/o", s.uploadToGoogle)
	mux.HandleFunc("PUT /account/", s.uploadToAzure)
	mux.HandleFunc("GET /", s.download)
	s.Server = httptest.NewServer(mux)
	return s
}

func (s *cloudStandIn) uploadToGoogle(w http.ResponseWriter, r *http.Request) {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	var parts [][]byte
	reader := multipart.NewReader(r.Body, params["boundary"])
	for part, err := reader.NextPart(); err == nil; part, err = reader.NextPart() {
		content, _ := io.ReadAll(part)
		parts = append(parts, content)
	}
	var object struct{ Name string }
	if len(parts) != 2 || json.Unmarshal(parts[0], &object) != nil {
		http.Error(w, "an upload is metadata and content", http.StatusBadRequest)
		return
	}
	s.objects.Store("/"+r.PathValue("bucket")+"/"+object.Name, parts[1])
	_, _ = w.Write(parts[0])
}

func (s *cloudStandIn) uploadToAzure(w http.ResponseWriter, r *http.Request) {
	content, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Query().Get("sig") != sasSignature || r.Header.Get("x-ms-blob-type") != "BlockBlob" {
		http.Error(w, "an upload is a block blob with the token", http.StatusForbidden)
		return
	}
	s.objects.Store(r.URL.Path, content)
	w.WriteHeader(http.StatusCreated)
}

func (s *cloudStandIn) download(w http.ResponseWriter, r *http.Request) {
	stored, ok := s.objects.Load(r.URL.Path)
	if !ok {
		http.NotFound(w, r)
		return
	}
	content := stored.([]byte)
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	_, _ = w.Write(content)
}
