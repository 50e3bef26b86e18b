//go:build ablation

package ablation

// switchName is set with the linker's -X flag.
var switchName string

// The switches, which off.go describes.
var (
	NoPooling     = switchName == "NoPooling"
	CopyRequests  = switchName == "CopyRequests"
	NetHTTPParser = switchName == "NetHTTPParser"
	NoWorkerReuse = switchName == "NoWorkerReuse"
	NoWriteBatch  = switchName == "NoWriteBatch"
)

func init() {
	if !(NoPooling || CopyRequests || NetHTTPParser || NoWorkerReuse || NoWriteBatch) {
		panic("ablation: there is no switch named \"" + switchName + "\"")
	}
}
