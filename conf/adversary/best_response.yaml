name: best_response
leak: 0.0
